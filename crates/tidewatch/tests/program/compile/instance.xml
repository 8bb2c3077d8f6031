<NotificationServicesInstance>
  <Applications><Application>
    <ApplicationName>Quotes</ApplicationName>
    <Parameters><Parameter><Name>Firm</Name><Value>Acme</Value></Parameter></Parameters>
  </Application></Applications>
  <DeliveryChannels>
    <DeliveryChannel>
      <DeliveryChannelName>Outfile</DeliveryChannelName>
      <ProtocolName>File</ProtocolName>
      <Arguments><Argument><Name>FileName</Name><Value>D:\Elsewhere\alerts.jsonl</Value></Argument></Arguments>
    </DeliveryChannel>
    <DeliveryChannel>
      <DeliveryChannelName>Unused Mail</DeliveryChannelName>
      <ProtocolName>SMTP</ProtocolName>
      <Arguments><Argument><Name>SmtpServer</Name><Value>mail.invalid</Value></Argument></Arguments>
    </DeliveryChannel>
  </DeliveryChannels>
</NotificationServicesInstance>

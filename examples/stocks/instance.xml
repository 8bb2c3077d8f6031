<?xml version="1.0" encoding="utf-8"?>
<NotificationServicesInstance xmlns="http://www.microsoft.com/MicrosoftNotificationServices/ConfigurationFileSchema">
  <InstanceName>Stocks</InstanceName>
  <Applications>
    <Application>
      <ApplicationName>Alerts</ApplicationName>
      <BaseDirectoryPath>C:\Apps\Stocks</BaseDirectoryPath>
      <ApplicationDefinitionFilePath>application.xml</ApplicationDefinitionFilePath>
      <Parameters>
        <Parameter><Name>Base</Name><Value>C:\Apps\Stocks</Value></Parameter>
      </Parameters>
    </Application>
  </Applications>
  <DeliveryChannels>
    <DeliveryChannel>
      <DeliveryChannelName>Outfile</DeliveryChannelName>
      <ProtocolName>File</ProtocolName>
      <Arguments>
        <Argument><Name>FileName</Name><Value>C:\Apps\Stocks\alerts.jsonl</Value></Argument>
      </Arguments>
    </DeliveryChannel>
  </DeliveryChannels>
</NotificationServicesInstance>

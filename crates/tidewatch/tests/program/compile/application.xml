<?xml version="1.0"?>
<Application>
  <ParameterDefaults>
    <Parameter><Name>Desk</Name><Value>%Firm%''s desk</Value></Parameter>
    <Parameter><Name>Firm</Name><Value>Nobody</Value></Parameter>
  </ParameterDefaults>
  <EventClasses><EventClass>
    <EventClassName>Quotes</EventClassName>
    <Schema>
      <Field><FieldName>Ticker</FieldName><FieldType>NVarChar(6) </FieldType><FieldTypeMods>not null</FieldTypeMods></Field>
      <Field><FieldName>Last</FieldName><FieldType>money</FieldType><FieldTypeMods>null</FieldTypeMods></Field>
      <Field><FieldName>At</FieldName><FieldType>datetime</FieldType></Field>
    </Schema>
    <IndexSqlSchema><SqlStatement>CREATE INDEX ByTicker ON Quotes (Ticker)</SqlStatement></IndexSqlSchema>
    <ChronicleRule>
      <RuleName>Tally</RuleName>
      <Action>INSERT [Order Log] ([Text]) SELECT 'chronicle'</Action>
    </ChronicleRule>
    <Chronicles><Chronicle>
      <ChronicleName>Peaks</ChronicleName>
      <SqlSchema>
        <SqlStatement>
          IF EXISTS (SELECT name FROM dbo.sysobjects WHERE name = 'Peaks') DROP TABLE dbo.Peaks
          CREATE TABLE dbo.Peaks ([Ticker] nvarchar(6), [Peak] [decimal](18,5) PRIMARY KEY ([Ticker]))
        </SqlStatement>
        <SqlStatement>
          CREATE TABLE [Order Log] (N int IDENTITY(1,1), [Text] nvarchar(max), Seen bit DEFAULT 0 NOT NULL);
          CREATE NONCLUSTERED INDEX BySeen ON [Order Log] (Seen DESC)
        </SqlStatement>
      </SqlSchema>
    </Chronicle></Chronicles>
  </EventClass></EventClasses>
  <SubscriptionClasses><SubscriptionClass>
    <SubscriptionClassName>Wishes</SubscriptionClassName>
    <Schema>
      <Field><FieldName>Ticker</FieldName><FieldType>nvarchar(6)</FieldType></Field>
      <Field><FieldName>Limit</FieldName><FieldType>money</FieldType></Field>
    </Schema>
    <EventRules><EventRule>
      <RuleName>Act</RuleName>
      <EventClassName>Quotes</EventClassName>
      <Action><![CDATA[ACTION]]></Action>
    </EventRule></EventRules>
  </SubscriptionClass></SubscriptionClasses>
  <NotificationClasses><NotificationClass>
    <NotificationClassName>Reached</NotificationClassName>
    <Schema>
      <Fields>
        <Field><FieldName>Ticker</FieldName><FieldType>nvarchar(6)</FieldType><DigestGrouping>true</DigestGrouping></Field>
        <Field><FieldName>Last</FieldName><FieldType>money</FieldType></Field>
        <Field><FieldName>At</FieldName><FieldType>datetime</FieldType></Field>
      </Fields>
      <ComputedFields>
        <ComputedField><FieldName>Clock</FieldName><SqlExpression>LEFT(CONVERT(char(8), At, 108), 5)</SqlExpression></ComputedField>
      </ComputedFields>
    </Schema>
    <ContentFormatter>
      <ClassName>XsltFormatter</ClassName>
      <Arguments>
        <Argument><Name>XsltBaseDirectoryPath</Name><Value>D:\Elsewhere</Value></Argument>
        <Argument><Name>XsltFileName</Name><Value>Reached.XSLT</Value></Argument>
      </Arguments>
    </ContentFormatter>
    <DigestDelivery>true</DigestDelivery>
    <NotificationBatchSize>100</NotificationBatchSize>
    <Protocols>
      <Protocol><ProtocolName>File</ProtocolName></Protocol>
      <Protocol>
        <ProtocolName>SMTP</ProtocolName>
        <Fields>
          <Field><FieldName>Subject</FieldName><SqlExpression>'%Desk%: ' + Ticker + ' at ' + CONVERT(nvarchar, Last)</SqlExpression></Field>
          <Field><FieldName>From</FieldName><SqlExpression>N'desk@example.com'</SqlExpression></Field>
          <Field><FieldName>To</FieldName><SqlExpression>DeviceAddress</SqlExpression></Field>
          <Field><FieldName>Priority</FieldName><SqlExpression>'High'</SqlExpression></Field>
          <Field><FieldName>BodyFormat</FieldName><SqlExpression>'html'</SqlExpression></Field>
        </Fields>
        <ProtocolExecutionSettings>
          <RetrySchedule><RetryDelay>PT90S</RetryDelay><RetryDelay>P0DT1H0M0S</RetryDelay></RetrySchedule>
        </ProtocolExecutionSettings>
      </Protocol>
    </Protocols>
    <ExpirationAge>PT2H</ExpirationAge>
  </NotificationClass></NotificationClasses>
</Application>

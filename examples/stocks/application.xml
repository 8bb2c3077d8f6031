<?xml version="1.0" encoding="utf-8"?>
<!-- The application of `tidewatch demo alerts`, as a definition for `tidewatch compile`. -->
<Application xmlns="http://www.microsoft.com/MicrosoftNotificationServices/ApplicationDefinitionFileSchema">
  <EventClasses>
    <EventClass>
      <EventClassName>Ticks</EventClassName>
      <Schema>
        <Field><FieldName>Symbol</FieldName><FieldType>nvarchar(8)</FieldType><FieldTypeMods>NOT NULL</FieldTypeMods></Field>
        <Field><FieldName>Price</FieldName><FieldType>decimal(12,2)</FieldType><FieldTypeMods>NOT NULL</FieldTypeMods></Field>
      </Schema>
      <Chronicles>
        <Chronicle>
          <ChronicleName>Highs</ChronicleName>
          <SqlSchema>
            <SqlStatement>
              IF OBJECT_ID('dbo.Highs') IS NOT NULL DROP TABLE dbo.Highs
              CREATE TABLE dbo.Highs ([Symbol] nvarchar(8) PRIMARY KEY, [Day] datetime, [High] decimal(12,2))
            </SqlStatement>
          </SqlSchema>
        </Chronicle>
      </Chronicles>
    </EventClass>
  </EventClasses>

  <SubscriptionClasses>
    <SubscriptionClass>
      <SubscriptionClassName>Watches</SubscriptionClassName>
      <Schema>
        <Field><FieldName>Symbol</FieldName><FieldType>nvarchar(8)</FieldType><FieldTypeMods>NOT NULL</FieldTypeMods></Field>
        <Field><FieldName>Target</FieldName><FieldType>decimal(12,2)</FieldType><FieldTypeMods>NOT NULL</FieldTypeMods></Field>
      </Schema>
      <EventRules>
        <EventRule>
          <RuleName>Crossed</RuleName>
          <EventClassName>Ticks</EventClassName>
          <Action><![CDATA[
            -- A new day starts a symbol's high afresh.
            DELETE h FROM dbo.Highs h JOIN dbo.Ticks t ON t.Symbol = h.Symbol
            WHERE DATEDIFF(dd, h.[Day], GETUTCDATE()) > 0

            SELECT dbo.PriceAlertNotify(w.SubscriberId, NULL, NULL, t.Symbol, t.Price)
            FROM (SELECT Symbol, MAX(Price) AS Price FROM dbo.Ticks GROUP BY Symbol) t
              JOIN dbo.Watches w ON w.Symbol = t.Symbol
              LEFT JOIN dbo.Highs h ON h.Symbol = t.Symbol
            WHERE t.Price >= w.Target AND ISNULL(h.High, 0) < w.Target

            UPDATE dbo.Highs SET h.High = t.Price
            FROM (SELECT Symbol, MAX(Price) AS Price FROM dbo.Ticks GROUP BY Symbol) t
              JOIN dbo.Highs h ON h.Symbol = t.Symbol AND h.High < t.Price

            INSERT dbo.Highs
            SELECT t.Symbol, CAST(GETUTCDATE() AS date), MAX(t.Price) FROM dbo.Ticks t
            WHERE NOT EXISTS (SELECT * FROM dbo.Highs h WHERE h.Symbol = t.Symbol)
            GROUP BY t.Symbol
          ]]></Action>
        </EventRule>
      </EventRules>
    </SubscriptionClass>

    <SubscriptionClass>
      <SubscriptionClassName>Mornings</SubscriptionClassName>
      <ScheduledRules>
        <ScheduledRule>
          <RuleName>Morning</RuleName>
          <Action>
            INSERT INTO Summary (SubscriberId, Symbol, High)
            SELECT DISTINCT m.SubscriberId, h.Symbol, h.High
            FROM Mornings m JOIN Watches w ON w.SubscriberId = m.SubscriberId JOIN Highs h ON h.Symbol = w.Symbol
          </Action>
        </ScheduledRule>
      </ScheduledRules>
    </SubscriptionClass>
  </SubscriptionClasses>

  <NotificationClasses>
    <NotificationClass>
      <NotificationClassName>PriceAlert</NotificationClassName>
      <Schema>
        <Fields>
          <Field><FieldName>Symbol</FieldName><FieldType>nvarchar(8)</FieldType></Field>
          <Field><FieldName>Price</FieldName><FieldType>decimal(12,2)</FieldType></Field>
        </Fields>
      </Schema>
      <ContentFormatter>
        <ClassName>XsltFormatter</ClassName>
        <Arguments>
          <Argument><Name>XsltBaseDirectoryPath</Name><Value>%Base%</Value></Argument>
          <Argument><Name>XsltFileName</Name><Value>stocks.xslt</Value></Argument>
        </Arguments>
      </ContentFormatter>
      <Protocols><Protocol><ProtocolName>File</ProtocolName></Protocol></Protocols>
      <ExpirationAge>PT2H</ExpirationAge>
    </NotificationClass>

    <NotificationClass>
      <NotificationClassName>Summary</NotificationClassName>
      <Schema>
        <Fields>
          <Field><FieldName>Symbol</FieldName><FieldType>nvarchar(8)</FieldType></Field>
          <Field><FieldName>High</FieldName><FieldType>decimal(12,2)</FieldType></Field>
        </Fields>
      </Schema>
      <ContentFormatter>
        <ClassName>XsltFormatter</ClassName>
        <Arguments>
          <Argument><Name>XsltBaseDirectoryPath</Name><Value>%Base%</Value></Argument>
          <Argument><Name>XsltFileName</Name><Value>stocks.xslt</Value></Argument>
        </Arguments>
      </ContentFormatter>
      <DigestDelivery>true</DigestDelivery>
      <Protocols><Protocol><ProtocolName>File</ProtocolName></Protocol></Protocols>
    </NotificationClass>
  </NotificationClasses>

  <Providers>
    <HostedProvider>
      <ProviderName>Drop</ProviderName>
      <ClassName>FileSystemWatcherProvider</ClassName>
      <SystemName>%COMPUTERNAME%</SystemName>
      <Arguments>
        <Argument><Name>WatchDirectory</Name><Value>%Base%\events</Value></Argument>
        <Argument><Name>EventClassName</Name><Value>Ticks</Value></Argument>
      </Arguments>
    </HostedProvider>
  </Providers>
  <Generator><SystemName>%COMPUTERNAME%</SystemName></Generator>
  <ApplicationExecutionSettings>
    <QuantumDuration>PT15S</QuantumDuration>
    <Vacuum><RetentionAge>P1D</RetentionAge></Vacuum>
  </ApplicationExecutionSettings>
</Application>

<Application>
  <EventClasses><EventClass>
    <EventClassName>e</EventClassName>
    <Schema>
      <Field><FieldName>s</FieldName><FieldType>nvarchar(9)</FieldType></Field>
      <Field><FieldName>n</FieldName><FieldType>int</FieldType></Field>
      <Field><FieldName>m</FieldName><FieldType>money</FieldType></Field>
      <Field><FieldName>t</FieldName><FieldType>datetime</FieldType></Field>
    </Schema>
    <ChronicleRule><RuleName>r</RuleName><Action>{action}</Action></ChronicleRule>
    <Chronicles><Chronicle><SqlSchema>
      <SqlStatement>CREATE TABLE c (s varchar(9), n int) {schema}</SqlStatement>
    </SqlSchema></Chronicle></Chronicles>
  </EventClass></EventClasses>
</Application>

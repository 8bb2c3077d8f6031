<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:template match="notifications">
    <xsl:apply-templates><xsl:sort select="Symbol"/></xsl:apply-templates>
  </xsl:template>
  <xsl:template match="notification[Price]">
    <xsl:value-of select="Symbol"/> reached <xsl:value-of select="Price"/>
  </xsl:template>
  <xsl:template match="notification[High]">
    <xsl:value-of select="Symbol"/> peaked at <xsl:value-of select="High"/>
    <xsl:if test="position() != last()">, </xsl:if>
  </xsl:template>
</xsl:stylesheet>

//! Stylesheets applied to two notifications.

use super::{Result, Stylesheet, XSL};

fn apply(templates: &str) -> Result<String> {
    let rows = [("A&B", "1271.50"), ("c", "9.00")].map(|it| vec![("Symbol", it.0.into()), ("Price", it.1.into())]);
    Stylesheet::new(&format!("<x:stylesheet version='1.0' xmlns:x='{XSL}'>{templates}</x:stylesheet>"))?
        .apply(rows.into_iter())
}

fn at_top(body: &str) -> Result<String> {
    apply(&format!("<x:template match='/notifications'>{body}</x:template>"))
}

#[test]
fn templates_write_html_and_text() {
    let templates = "<x:template match='notifications'><html><x:apply-templates/><p/></html></x:template>
        <x:template match='notification[Price &lt; 10] | none'>cheap<br/></x:template>
        <x:template match='notification'>
          <a href='/{Symbol}{{}}'><x:attribute name='id'>n<x:value-of select='position()'/></x:attribute>
          <x:apply-templates select='Symbol'/></a></x:template>";
    assert_eq!(apply(templates).unwrap(), "<html><a href=\"/A&amp;B{}\" id=\"n1\">A&amp;B</a>cheap<br><p></p></html>");
    assert_eq!(apply(&format!("<x:output method='text'/>{templates}")).unwrap(), "A&Bcheap");
}

#[test]
fn blank_lines_before_a_stylesheet_count_in_its_errors() {
    let source = format!("\n\n<x:stylesheet version='1.0' xmlns:x='{XSL}'>\n<x:import/></x:stylesheet>");
    assert_eq!(Stylesheet::new(&source).err().unwrap(), "line 4: xsl:import is not supported");
}

#[test]
fn instructions_and_expressions() {
    for (body, expected) in [
        ("<x:value-of select='notification[last()]/Symbol'/><b/>", "c<b/>"),
        ("<x:value-of select='format-number(sum(//Price), \"$#,##0.00\")'/>", "$1,280.50"),
        ("<x:value-of select='*[*[2][. = current()/*[last()]/Price]]/Symbol'/>", "c"),
        ("<x:value-of select='format-number(-0.125, \"#.#%;(#.#%)\")'/>", "(12.5%)"),
        ("<x:variable name='n' select='count(*)'/><x:if test='$n = 2'>two</x:if><x:if test='no'>no</x:if>", "two"),
        (
            "<x:for-each select='*'><x:sort select='Price' data-type='number'/><x:value-of select='Price * 2'/>\
             <x:choose><x:when test='position()=last()'>.</x:when><x:otherwise>, </x:otherwise></x:choose></x:for-each>",
            "18, 2543.",
        ),
        (
            "<x:call-template name='t'><x:with-param name='a' select='1'/></x:call-template></x:template>\
             <x:template name='t'><x:param name='a'/><x:param name='b'>2</x:param><x:value-of select='$a + $b'/>",
            "3",
        ),
    ] {
        assert_eq!(at_top(body).as_deref(), Ok(expected), "{body}");
    }
}

#[test]
fn work_that_multiplies_is_refused() {
    let doubling = "<x:template match='/' name='t'><x:param name='a' select='1'/>
        <x:call-template name='t'><x:with-param name='a' select='concat($a, $a)'/></x:call-template></x:template>";
    let predicates = format!("<x:value-of select='{}1{}'/>", "/*/*/*[".repeat(15), "]".repeat(15));
    for outcome in [apply(doubling), at_top(&predicates)] {
        assert!(outcome.as_ref().is_err_and(|error| error.contains("took over 1000000 steps")), "{outcome:?}");
    }
}

#[test]
fn what_is_not_understood_or_never_ends_is_refused() {
    for (body, cause) in [
        ("<x:value-of select='document(\"other.xml\")'/>", "line 1: the function document() is not supported"),
        ("<x:include href='other.xslt'/>", "xsl:include is not supported"),
        ("<x:value-of select='a:b'/>", "the prefix"),
        ("<x:value-of select='1 +'/>", "is no XPath expression"),
        ("<x:apply-templates select='.'/>", "over 200 deep"),
        (&"<b>".repeat(10_000), "nested more than 100 deep"),
    ] {
        let error = at_top(body).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

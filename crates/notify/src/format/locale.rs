//! How a locale writes numbers, amounts and times, by the GNU C library's data.

use jiff::fmt::strtime::BrokenDownTime;
use pure_rust_locales::locale_match;
use tidewatch_types::Numeric;

/// The region of a language that names none, unless the two are spelled alike, as in `fr_FR`.
const LIKELY: &str = "af_ZA am_ET ar_EG be_BY bn_BD bs_BA ca_ES cs_CZ cy_GB da_DK el_GR en_US et_EE eu_ES fa_IR fil_PH \
    ga_IE gl_ES gu_IN he_IL hi_IN hy_AM ja_JP ka_GE kk_KZ km_KH kn_IN ko_KR ml_IN mr_IN ms_MY nb_NO ne_NP nn_NO pa_IN \
    sl_SI sq_AL sr_RS sv_SE sw_KE ta_IN te_IN uk_UA ur_PK vi_VN zh_CN zu_ZA";

const WHOLE_CURRENCIES: &str = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF";
const CURRENCIES_IN_THOUSANDTHS: &str = "BHD IQD JOD KWD LYD OMR TND";

/// The digits that an amount has after its point, by the currency's ISO 4217 code.
pub fn currency_decimals(code: &str) -> u8 {
    match code {
        _ if WHOLE_CURRENCIES.contains(code) => 0,
        _ if CURRENCIES_IN_THOUSANDTHS.contains(code) => 3,
        _ => 2,
    }
}

#[derive(Clone, Copy)]
pub struct Locale(pure_rust_locales::Locale);

impl Locale {
    /// The nearest that is known to a tag such as `fr-CA`, or else American English.
    pub fn named(tag: &str) -> Self {
        let mut subtags = tag.split(['-', '_']);
        let language = subtags.next().unwrap_or_default().to_ascii_lowercase();
        let known = |region: &str| format!("{language}_{}", region.to_ascii_uppercase()).parse().ok();
        let likely = || LIKELY.split(' ').find_map(|name| name.strip_prefix(&language)?.strip_prefix('_'));
        let found = subtags.find_map(known).or_else(|| known(likely().unwrap_or(&language)));
        Self(found.unwrap_or(pure_rust_locales::Locale::en_US))
    }

    pub fn number(self, number: Numeric) -> String {
        let separator = locale_match!(self.0 => LC_NUMERIC::THOUSANDS_SEP);
        let point = locale_match!(self.0 => LC_NUMERIC::DECIMAL_POINT);
        sign(number).to_owned() + &digits(number, locale_match!(self.0 => LC_NUMERIC::GROUPING), separator, point)
    }

    pub fn amount(self, number: Numeric, code: &str) -> String {
        let separator = locale_match!(self.0 => LC_MONETARY::MON_THOUSANDS_SEP);
        let point = locale_match!(self.0 => LC_MONETARY::MON_DECIMAL_POINT);
        let digits = digits(number, locale_match!(self.0 => LC_MONETARY::MON_GROUPING), separator, point);
        let (sign, symbol) = (sign(number), self.symbol(code));
        let is_apart = symbol == code || locale_match!(self.0 => LC_MONETARY::P_SEP_BY_SPACE) == 1;
        let space = if is_apart { "\u{a0}" } else { "" };
        match locale_match!(self.0 => LC_MONETARY::P_CS_PRECEDES) {
            0 => format!("{sign}{digits}{space}{symbol}"),
            _ => format!("{sign}{symbol}{space}{digits}"),
        }
    }

    /// A foreign currency goes by its code, unless its symbol is known everywhere and is not the local one.
    fn symbol(self, code: &str) -> &str {
        let local = locale_match!(self.0 => LC_MONETARY::CURRENCY_SYMBOL);
        match code {
            _ if locale_match!(self.0 => LC_MONETARY::INT_CURR_SYMBOL).trim() == code => local,
            "USD" if local.contains('$') => "US$",
            "USD" => "$",
            "EUR" => "€",
            "GBP" if local != "£" => "£",
            _ => code,
        }
    }

    /// As `strftime` does.
    pub fn time(self, time: &BrokenDownTime, pattern: &str) -> Result<String, jiff::Error> {
        time.to_string(self.translate(time, pattern))
    }

    /// Replaces the directives that depend on the locale.
    fn translate(self, time: &BrokenDownTime, pattern: &str) -> String {
        let (mut translated, mut rest) = (String::new(), pattern);
        while let Some((text, after)) = rest.split_once('%') {
            // These two ask for eras and native digits, which are left as years and ASCII digits.
            let mut after = after.trim_start_matches(['E', 'O']).chars();
            translated += text;
            match after.next() {
                Some(letter) => translated += &self.directive(time, letter).unwrap_or_else(|| format!("%{letter}")),
                None => translated.push('%'),
            }
            rest = after.as_str();
        }
        translated + rest
    }

    fn directive(self, time: &BrokenDownTime, letter: char) -> Option<String> {
        let weekday = || Some(time.weekday().or_else(|| Some(time.to_date().ok()?.weekday()))?.to_sunday_zero_offset());
        let name = |names: &[&str], at: i8| Some(names.get(at as usize)?.trim().to_owned());
        match letter {
            'a' => name(locale_match!(self.0 => LC_TIME::ABDAY), weekday()?),
            'A' => name(locale_match!(self.0 => LC_TIME::DAY), weekday()?),
            'b' | 'h' => name(locale_match!(self.0 => LC_TIME::ABMON), time.month()? - 1),
            'B' => name(locale_match!(self.0 => LC_TIME::MON), time.month()? - 1),
            'p' => name(locale_match!(self.0 => LC_TIME::AM_PM), time.hour()? / 12).filter(|name| !name.is_empty()),
            'x' => Some(self.translate(time, &locale_match!(self.0 => LC_TIME::D_FMT).replace("%Ey", "%Y"))),
            'X' => {
                let pattern = locale_match!(self.0 => LC_TIME::T_FMT).replace("%Z", "").replace("%z", "");
                Some(self.translate(time, pattern.trim()))
            }
            'c' => Some(self.translate(time, "%x %X")),
            _ => None,
        }
    }
}

fn sign(number: Numeric) -> &'static str {
    if number.mantissa < 0 { "-" } else { "" }
}

/// `grouping` has the sizes of the groups from the right, and its last one repeats.
fn digits(number: Numeric, grouping: &[i64], separator: &str, point: &str) -> String {
    let text = number.abs().to_string();
    let (mut whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut groups = Vec::new();
    for &size in grouping.iter().chain(grouping.last().into_iter().cycle()) {
        if size <= 0 || size as usize >= whole.len() {
            break;
        }
        let (rest, group) = whole.split_at(whole.len() - size as usize);
        groups.insert(0, group);
        whole = rest;
    }
    groups.insert(0, whole);
    groups.join(separator) + if fraction.is_empty() { "" } else { point } + fraction
}

//! A line chart of times against a count, as SVG. It has no background, and its colours suit light and dark pages.

use std::time::Duration;

const WIDTH: f64 = 640.0;
const HEIGHT: f64 = 340.0;
/// The edges of the plot.
const LEFT: f64 = 70.0;
const RIGHT: f64 = WIDTH - 45.0;
const TOP: f64 = 70.0;
const BOTTOM: f64 = HEIGHT - 55.0;
const GREY: &str = "#7a828a";
const COLOURS: [&str; 2] = ["#2f81d6", "#cc6a10"];

pub struct Chart<'a> {
    pub title: &'a str,
    /// What is counted along the x axis, which is logarithmic.
    pub counted: &'a str,
    /// The names of the lines.
    pub names: [&'a str; 2],
    /// At least two, by rising count.
    pub points: &'a [(usize, [Duration; 2])],
}

impl Chart<'_> {
    pub fn svg(&self) -> String {
        let longest = self.points.iter().flat_map(|(_, times)| times.map(micros)).fold(1.0, f64::max);
        let step = round_up(longest / 5.0);
        let steps = (longest / step).floor() + 1.0;
        let y = |micros: f64| BOTTOM - (BOTTOM - TOP) * micros / (step * steps);

        let mut parts = vec![
            format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}">"#),
            format!("<title>{}</title>", self.title),
            format!(r#"<g font-family="system-ui, sans-serif" font-size="13" fill="{GREY}">"#),
            format!(r#"<text x="{LEFT}" y="22" font-size="16" font-weight="600">{}</text>"#, self.title),
            label((LEFT + RIGHT) / 2.0, HEIGHT - 10.0, "middle", &format!("{} (log scale)", self.counted)),
        ];
        for value in (0..=steps as u32).map(|tick| f64::from(tick) * step) {
            let (y, opacity) = (y(value), if value == 0.0 { 1.0 } else { 0.25 });
            parts.push(format!(r#"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="{GREY}" opacity="{opacity}"/>"#));
            parts.push(label(LEFT - 10.0, y + 4.0, "end", &format!("{value} µs")));
        }
        for power in (0..10).map(|exponent| 10usize.pow(exponent)).filter(|power| self.spans(*power)) {
            parts.push(label(self.x(power), BOTTOM + 22.0, "middle", &with_commas(power)));
        }
        for (line, (name, colour)) in self.names.into_iter().zip(COLOURS).enumerate() {
            let dots =
                Vec::from_iter(self.points.iter().map(|(count, times)| (self.x(*count), y(micros(times[line])))));
            let path = Vec::from_iter(dots.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
            let dot = |(x, y): (f64, f64)| format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"/>"#);
            let legend = LEFT + line as f64 * (RIGHT - LEFT) / 2.0;
            parts.push(format!(r#"<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>"#));
            parts.extend(dots.into_iter().chain([(legend + 4.0, 44.0)]).map(dot));
            parts.push(label(legend + 14.0, 48.0, "start", name));
        }
        parts.join("\n") + "\n</g>\n</svg>\n"
    }

    fn ends(&self) -> [usize; 2] {
        [0, self.points.len() - 1].map(|at| self.points[at].0)
    }

    fn spans(&self, count: usize) -> bool {
        let [least, most] = self.ends();
        (least..=most).contains(&count)
    }

    fn x(&self, count: usize) -> f64 {
        let [least, most] = self.ends().map(|count| count as f64);
        LEFT + (RIGHT - LEFT) * (count as f64 / least).log(most / least)
    }
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

/// The next of 1, 2, 5, 10, 20 and so on.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.max(1.0).log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|digit| digit * power >= value).unwrap_or(10.0)
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}

fn with_commas(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", with_commas(count / 1000), count % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_logarithmic_and_times_start_from_zero() {
        let point = |(count, time)| (count, [time, 0].map(Duration::from_micros));
        let points = [(1000, 100), (10_000, 200), (100_000, 450)].map(point);
        let svg = Chart { title: "t", counted: "c", names: ["a", "b"], points: &points }.svg();
        for part in ["70.0,242.0 332.5,199.0 595.0,91.5", "70.0,285.0 332.5,285.0 595.0,285.0", ">500 µs<", ">100,000<"]
        {
            assert!(svg.contains(part), "{part} is not in {svg}");
        }
    }
}

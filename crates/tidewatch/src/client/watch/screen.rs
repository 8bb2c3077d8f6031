//! The live table on a terminal. Only the rows in view are drawn, and no more often than the eye needs.

use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use tokio::sync::mpsc;
use unicode_width::UnicodeWidthStr;

use super::follow::Event;
use super::result::{Column, LiveResult};
use crate::failure::Outcome;
use crate::signals::StopSignals;
use crate::terminal::{printable, row_count};

const FRAME: Duration = Duration::from_millis(40);
const HIGHLIGHT: Duration = Duration::from_millis(600);
const COLUMN_GAP: u16 = 2;

pub async fn show(sql: &str, mut events: mpsc::Receiver<Event>) -> Outcome {
    let mut screen = Screen::new(sql);
    // A query that fails at once is reported without the screen having flashed.
    if let Some(event) = events.recv().await {
        screen.take(event)?;
    }
    let mut stop = StopSignals::new()?;
    let mut terminal = ratatui::try_init()?;
    let _restore = Restore;
    let mut frames = tokio::time::interval(FRAME);
    frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            _ = stop.wait() => return Ok(()),
            _ = frames.tick() => {
                if screen.read_keys()? == Wish::Quit {
                    return Ok(());
                }
                if screen.is_stale() {
                    terminal.draw(|frame| screen.draw(frame))?;
                }
            }
            Some(event) = events.recv() => screen.take(event)?,
        }
    }
}

struct Restore;

impl Drop for Restore {
    fn drop(&mut self) {
        ratatui::restore();
    }
}

#[derive(PartialEq)]
enum Wish {
    Stay,
    Quit,
}

struct Screen {
    title: String,
    result: LiveResult,
    is_connected: bool,
    first_row: usize,
    first_column: usize,
    /// How many rows fit.
    page: usize,
    /// When anything last happened, and when it was last drawn.
    touched: Instant,
    drawn: Instant,
}

impl Screen {
    fn new(sql: &str) -> Self {
        let title = printable(&sql.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
        let (result, now) = (LiveResult::default(), Instant::now());
        Self { title, result, is_connected: true, first_row: 0, first_column: 0, page: 1, touched: now, drawn: now }
    }

    fn take(&mut self, event: Event) -> Outcome {
        self.is_connected = !matches!(event, Event::Reconnecting);
        self.touched = Instant::now();
        match event {
            Event::Snapshot(snapshot) => self.result = LiveResult::new(snapshot),
            Event::Commit(commit) => self.result.apply(commit, self.touched),
            Event::Current(commit) => self.result.commit = commit,
            Event::Reconnecting => {}
            Event::Failed(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Drawing goes on until the last highlight has gone out.
    fn is_stale(&self) -> bool {
        self.drawn <= self.touched + HIGHLIGHT
    }

    fn read_keys(&mut self) -> Outcome<Wish> {
        while event::poll(Duration::ZERO)? {
            self.touched = Instant::now();
            if event::read()?.as_key_press_event().is_some_and(|key| self.press(key) == Wish::Quit) {
                return Ok(Wish::Quit);
            }
        }
        Ok(Wish::Stay)
    }

    fn press(&mut self, key: KeyEvent) -> Wish {
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return Wish::Quit,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Wish::Quit,
            KeyCode::Up | KeyCode::Char('k') => self.first_row = self.first_row.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.first_row += 1,
            KeyCode::PageUp | KeyCode::Char('b') => self.first_row = self.first_row.saturating_sub(self.page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.first_row += self.page,
            KeyCode::Home | KeyCode::Char('g') => self.first_row = 0,
            KeyCode::End | KeyCode::Char('G') => self.first_row = self.result.rows.len(),
            KeyCode::Left | KeyCode::Char('h') => self.first_column = self.first_column.saturating_sub(1),
            KeyCode::Right | KeyCode::Char('l') => self.first_column += 1,
            _ => {}
        }
        self.keep_in_bounds();
        Wish::Stay
    }

    fn keep_in_bounds(&mut self) {
        self.first_row = self.first_row.min(self.result.rows.len().saturating_sub(self.page));
        self.first_column = self.first_column.min(self.result.columns.len().saturating_sub(1));
    }

    fn draw(&mut self, frame: &mut Frame) {
        let line = Constraint::Length(1);
        let [title, header, body, status] =
            Layout::vertical([line, line, Constraint::Fill(1), line]).areas(frame.area());
        (self.drawn, self.page) = (Instant::now(), body.height.into());
        self.keep_in_bounds();

        frame.render_widget(self.title.as_str().dim(), title);
        let names = self.result.columns.iter().map(|column| column.name.as_str().bold().underlined());
        self.draw_row(frame, header, names);
        for (area, row) in body.rows().zip(self.result.rows.values().skip(self.first_row)) {
            let cells = row.iter().map(|cell| {
                let is_fresh = cell.changed.is_some_and(|changed| self.drawn < changed + HIGHLIGHT);
                Span::styled(&cell.text, if is_fresh { Style::new().yellow().reversed() } else { Style::new() })
            });
            self.draw_row(frame, area, cells);
        }
        frame.render_widget(self.status(), status);
    }

    fn draw_row<'a>(&self, frame: &mut Frame, mut area: Rect, cells: impl Iterator<Item = Span<'a>>) {
        for (column, cell) in self.result.columns.iter().zip(cells).skip(self.first_column) {
            let width = area.width.min(column.width.try_into().unwrap_or(u16::MAX));
            draw_cell(frame, Rect { width, ..area }, column, cell);
            let used = area.width.min(width.saturating_add(COLUMN_GAP));
            area = Rect { x: area.x + used, width: area.width - used, ..area };
        }
    }

    fn status(&self) -> Line<'static> {
        let rows = self.result.rows.len();
        let mut facts = format!(" commit {} · {}", self.result.commit, row_count(rows));
        if rows > self.page {
            facts += &format!(" · showing {}–{}", self.first_row + 1, self.first_row + self.page);
        }
        let state = if self.is_connected { " live ".green() } else { " reconnecting ".red() };
        Line::from(vec![state.reversed(), facts.into(), " · arrows scroll, q quits".dim()])
    }
}

/// A value that is cut short says so, for part of a number would read as another number.
fn draw_cell(frame: &mut Frame, area: Rect, column: &Column, cell: Span) {
    let is_cut = cell.content.width() > area.width.into();
    let line = Line::from(cell);
    frame.render_widget(if column.is_number && !is_cut { line.right_aligned() } else { line }, area);
    if is_cut && let Some(last) = area.columns().next_back() {
        frame.render_widget("…", last);
    }
}

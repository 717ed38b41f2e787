//! Aligned columns, which give way to a narrow terminal. A pipe gets them whole.

use std::io::{self, IsTerminal};

use unicode_width::UnicodeWidthStr;

use super::{DIM, printable};

const GAP: &str = "  ";
const NARROWEST_CUT: usize = 12;

/// Prints columns under a dim heading. A heading's first character can mark its column: `>` aligns
/// right, `~` may be cut to fit the terminal, and `?` is left out if that is not enough.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let text = lay_out(headings, rows, io::stdout().is_terminal().then(textwrap::termwidth));
    let (heading, body) = text.split_once('\n').unwrap_or((&text, ""));
    outln!("{DIM}{heading}{DIM:#}\n{body}");
}

fn lay_out<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    terminal_width: Option<usize>,
) -> String {
    let titles = headings.map(|heading| heading.trim_start_matches(['>', '~', '?']).to_owned());
    let plain = |cell: String| match cell.contains(char::is_control) {
        true => printable(&cell).replace(['\n', '\t'], " "),
        false => cell,
    };
    let rows: Vec<_> = [titles].into_iter().chain(rows).map(|row| row.map(plain)).collect();
    let mut widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    if let Some(terminal_width) = terminal_width {
        fit(&mut widths, &headings, terminal_width);
    }
    let mut text = String::new();
    for row in rows {
        for ((cell, width), heading) in
            row.into_iter().zip(widths).zip(headings).filter(|((_, width), _)| *width > 0)
        {
            let cell = cut(cell, width);
            let (cell, padding) = (cell.as_str(), &*" ".repeat(width - cell.width()));
            text.extend(if heading.starts_with('>') {
                [padding, cell, GAP]
            } else {
                [cell, padding, GAP]
            });
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text.pop();
    text
}

/// A column that is left out gets no width.
fn fit(widths: &mut [usize], headings: &[&str], terminal_width: usize) {
    let needed = widths.iter().map(|width| width + GAP.len()).sum::<usize>() - GAP.len();
    let mut excess = needed.saturating_sub(terminal_width);
    let marked = |mark| (0..headings.len()).rev().filter(move |at| headings[*at].starts_with(mark));
    let elastic = marked('~').next();
    let slack = elastic.map_or(0, |at| widths[at].saturating_sub(NARROWEST_CUT));
    for at in marked('?') {
        if excess > slack {
            excess = excess.saturating_sub(std::mem::take(&mut widths[at]) + GAP.len());
        }
    }
    if let Some(at) = elastic {
        widths[at] -= excess.min(slack);
    }
}

fn cut(mut cell: String, width: usize) -> String {
    if cell.width() > width {
        while cell.width() >= width {
            cell.pop();
        }
        cell.push('…');
    }
    cell
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_terminal_cuts_one_column_and_then_drops_another() {
        let row = |width| {
            let cells = ["e872c117", "Add a greeting file and commit it", "2h ago"];
            let text = lay_out(["ID", "~TITLE", "?WHEN"], [cells.map(Into::into)], width);
            text.split_once('\n').unwrap().1.to_owned()
        };
        assert_eq!(row(None), "e872c117  Add a greeting file and commit it  2h ago");
        assert_eq!(row(Some(51)), row(None));
        assert_eq!(row(Some(40)), "e872c117  Add a greeting file a…  2h ago");
        assert_eq!(row(Some(28)), "e872c117  Add a greeting fi…");
    }
}

//! Aligned columns, which give way to a narrow terminal. A pipe gets them whole.

use std::io::{self, IsTerminal};

use comfy_table::{CellAlignment, ColumnConstraint, Row, Table, Width, presets};

use super::{DIM, printable};

const GAP: u16 = 2;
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
    width: Option<usize>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(headings.map(|heading| heading.trim_start_matches(['>', '~', '?'])));
    for cells in rows {
        let mut row = Row::from(cells.map(|cell| printable(&cell).replace(['\n', '\t'], " ")));
        row.max_height(1);
        table.add_row(row);
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        // No cell has a tab, so a cut may fall inside a word.
        column.set_padding((0, GAP)).set_delimiter('\t');
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if let Some(width) = width {
        fit(&mut table, &headings, width);
    }
    table.trim_fmt()
}

fn fit(table: &mut Table, headings: &[&str], width: usize) {
    let gap = usize::from(GAP);
    let widths = Vec::from_iter(table.column_max_content_widths().into_iter().map(usize::from));
    let needed = widths.iter().map(|width| width + gap).sum::<usize>() - gap;
    let mut excess = needed.saturating_sub(width);
    let marked = |mark| (0..headings.len()).rev().filter(move |at| headings[*at].starts_with(mark));
    let mut constrain = |at, constraint| {
        if let Some(column) = table.column_mut(at) {
            column.set_constraint(constraint);
        }
    };
    let elastic = marked('~').next();
    let slack = elastic.map_or(0, |at| widths[at].saturating_sub(NARROWEST_CUT));
    for at in marked('?') {
        if excess > slack {
            constrain(at, ColumnConstraint::Hidden);
            excess = excess.saturating_sub(widths[at] + gap);
        }
    }
    if let Some(at) = elastic.filter(|_| excess > 0) {
        let kept = u16::try_from(widths[at] - excess.min(slack) + gap).unwrap_or(u16::MAX);
        constrain(at, ColumnConstraint::Absolute(Width::Fixed(kept)));
    }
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

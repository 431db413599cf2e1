//! Reads CSV as people and their spreadsheets save it: in any usual encoding, with commas,
//! semicolons or tabs, either decimal mark, empty rows, a title, and units in the headings.

use std::path::Path;

use crate::error::{BadInput, Blame};
use crate::files;

const MAX_ROWS: usize = 200_000;
const MAX_ROWS_ABOVE_HEADER: usize = 1000;

/// The names that a column may go by, the likeliest first, in lower case and with `_` between words.
pub type Names<'a> = &'a [&'a str];

pub struct Spreadsheet {
    headings: Vec<Heading>,
    /// Those below the header, but for the empty ones.
    pub rows: Vec<Row>,
    delimiter: u8,
    /// Whether any number has a comma, and any a point, that can only be a decimal mark.
    decimal_comma: bool,
    decimal_point: bool,
}

pub struct Row {
    /// In the file, from 1.
    pub line: u64,
    cells: csv::StringRecord,
}

#[derive(Clone, Copy)]
pub struct Column(usize);

struct Heading {
    written: String,
    name: String,
    unit_mm: Option<f64>,
}

impl Spreadsheet {
    /// The header is the first row that has all of the `required` columns, among any others.
    pub fn read(path: &Path, required: &[Names]) -> Result<Self, BadInput> {
        Self::parse(&files::read(path)?, required).blame(path)
    }

    fn parse(bytes: &[u8], required: &[Names]) -> Result<Self, String> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err("it is a workbook: save its sheet as CSV".into());
        }
        let text = match encoding_rs::UTF_8.decode(bytes) {
            (text, _, false) => text,
            _ => encoding_rs::WINDOWS_1252.decode(bytes).0, // Excel's plain "CSV"
        };
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for delimiter in *b",;\t" {
            let mut rows = rows(&text, delimiter);
            let header = rows.by_ref().take(MAX_ROWS_ABOVE_HEADER).find_map(|row| {
                let headings: Vec<_> = row.cells.iter().map(Heading::new).collect();
                let has = |names: &Names| headings.iter().any(|it| names.contains(&&*it.name));
                required.iter().all(has).then_some(headings)
            });
            if let Some(headings) = header {
                return Self::new(headings, rows.take(MAX_ROWS + 1).collect(), delimiter);
            }
        }
        let names: Vec<_> = required.iter().map(|names| names[0]).collect();
        Err(format!("it has no header with the columns {}", names.join(", ")))
    }

    fn new(headings: Vec<Heading>, rows: Vec<Row>, delimiter: u8) -> Result<Self, String> {
        if rows.len() > MAX_ROWS {
            return Err(format!("it has more than the limit of {MAX_ROWS} rows"));
        }
        let overruns = |row: &&Row| row.cells.iter().skip(headings.len()).any(|it| !it.is_empty());
        if let Some(Row { line, .. }) = rows.iter().find(overruns) {
            return Err(format!(
                "line {line} has more cells than the header: is a comma a decimal mark?"
            ));
        }
        let [decimal_comma, decimal_point] = [',', '.'].map(|mark| {
            let mut cells = rows.iter().flat_map(|row| &row.cells);
            cells.any(|cell| Figure::new(cell).is_some_and(|figure| figure.is_decimal(mark)))
        });
        Ok(Self { headings, rows, delimiter, decimal_comma, decimal_point })
    }

    pub fn column(&self, names: Names) -> Result<Option<Column>, String> {
        for name in names {
            let mut found = (0..self.headings.len()).filter(|&at| self.headings[at].name == *name);
            let Some(first) = found.next() else { continue };
            if let Some(second) = found.next() {
                let [a, b] = [first, second].map(|at| &self.headings[at].written);
                return Err(format!("the columns {a:?} and {b:?} say the same: rename one"));
            }
            return Ok(Some(Column(first)));
        }
        Ok(None)
    }

    /// `None` for a blank. A unit in the cell wins over the heading's, and that over `usual_unit_mm`.
    pub fn millimetres(
        &self,
        row: &Row,
        column: Column,
        usual_unit_mm: Option<f64>,
    ) -> Result<Option<f64>, String> {
        let (cell, heading) = (row.text(column), &self.headings[column.0]);
        if ["", "-", "na", "n/a", "#n/a"].iter().any(|blank| cell.eq_ignore_ascii_case(blank)) {
            return Ok(None);
        }
        let refuse = |why: &str| self.fault(row, column, why);
        let figure = Figure::new(cell).ok_or_else(|| refuse("not a length"))?;
        // Spreadsheets use semicolons where the decimal mark is a comma.
        let comma_is_usual = self.decimal_comma || (self.delimiter == b';' && !self.decimal_point);
        if figure.may_group(if comma_is_usual { '.' } else { ',' })
            && (self.decimal_comma || !comma_is_usual)
        {
            return Err(refuse(
                "which may have decimals or thousands: save it with no thousands separator, and one kind of decimal mark",
            ));
        }
        let unit_mm = figure.unit_mm.or(heading.unit_mm).or(usual_unit_mm);
        let unit_mm = unit_mm.ok_or_else(|| refuse("in no unit: end its heading with _mm"))?;
        Ok(Some(figure.value * unit_mm))
    }

    /// Names a cell, and says `why` it will not do.
    pub fn fault(&self, row: &Row, column: Column, why: &str) -> String {
        let heading = &self.headings[column.0].written;
        format!("line {}: {heading} is {:?}, {why}", row.line, row.text(column))
    }
}

impl Row {
    pub fn text(&self, Column(at): Column) -> &str {
        self.cells.get(at).unwrap_or_default().trim()
    }
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let records = builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
    records.filter(|cells| cells.iter().any(|cell| !cell.is_empty())).map(|cells| {
        // A record's position is that of the empty lines before it.
        let line = cells.position().map_or(0, |start| {
            let ahead = text.bytes().skip(start.byte() as usize);
            start.line() + ahead.take_while(|&byte| byte == b'\n').count() as u64
        });
        Row { line, cells }
    })
}

fn unit_mm(word: &str) -> Option<f64> {
    match word.to_lowercase().trim_end_matches('s') {
        "mm" | "millimetre" | "millimeter" => Some(1.0),
        "cm" | "centimetre" | "centimeter" => Some(10.0),
        "m" | "metre" | "meter" => Some(1000.0),
        "in" | "inch" | "inche" => Some(25.4),
        _ => None,
    }
}

impl Heading {
    /// "Camera X (mm)", "camera_x_mm" and "camera x in mm" are all `camera_x`, in millimetres.
    fn new(written: &str) -> Self {
        let lower = written.to_lowercase();
        let words = lower.split(|letter: char| !letter.is_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let (name, unit_mm) = match &words[..] {
            [name @ .., "in", unit] | [name @ .., unit] if unit_mm(unit).is_some() => {
                (name, unit_mm(unit))
            }
            name => (name, None),
        };
        Self { written: written.into(), name: name.join("_"), unit_mm }
    }
}

/// A number, whose last point or comma is taken for its decimal mark.
struct Figure {
    digits: String,
    value: f64,
    unit_mm: Option<f64>,
}

impl Figure {
    fn new(cell: &str) -> Option<Self> {
        let (number, unit) = cell.split_at(cell.trim_end_matches(char::is_alphabetic).len());
        let unit_mm = if unit.is_empty() { None } else { Some(unit_mm(unit)?) };
        // Only these spaces, which no one types between two numbers, group thousands.
        let digits = number.trim().replace(['\u{a0}', '\u{202f}', '\''], "").replace('−', "-");
        let grouping = if digits.rfind(',') > digits.rfind('.') { '.' } else { ',' };
        let value: f64 = digits.replace(grouping, "").replace(',', ".").parse().ok()?;
        value.is_finite().then_some(Self { digits, value, unit_mm })
    }

    /// As in 1,234.
    fn may_group(&self, mark: char) -> bool {
        let parts = self.digits.trim_start_matches(['-', '+']).split_once(mark);
        parts.is_some_and(|(before, after)| {
            (1..=3).contains(&before.len())
                && !before.starts_with('0')
                && after.len() == 3
                && after.bytes().all(|byte| byte.is_ascii_digit())
        })
    }

    fn is_decimal(&self, mark: char) -> bool {
        self.digits.matches([',', '.']).next_back().is_some_and(|last| last.starts_with(mark))
            && !self.may_group(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row's name and length.
    fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<(String, Option<f64>)>, String> {
        let sheet = Spreadsheet::parse(bytes.as_ref(), &[&["name"], &["length"]])?;
        let (name, length) =
            (sheet.column(&["name"])?.unwrap(), sheet.column(&["length"])?.unwrap());
        let cells = |row| {
            let mm = sheet.millimetres(row, length, None)?;
            Ok((row.text(name).into(), mm.map(|mm| crate::numbers::rounded(mm, 6))))
        };
        sheet.rows.iter().map(cells).collect()
    }

    #[test]
    fn every_way_of_saving_reads_as_the_clean_file_does() {
        let clean =
            [("é".to_string(), Some(63.5)), ("b".into(), Some(-1270.0)), ("c".into(), None)];
        for (kind, text) in [
            ("clean", "name,length_mm\né,63.5\nb,-1270\nc,\n"),
            ("a byte-order mark", "\u{feff}name,length_mm\né,63.5\nb,-1270\nc"),
            ("CRLF", "name,length_mm\r\né,63.5\r\nb,-1270\r\nc,\r\n"),
            ("CR", "name,length_mm\ré,63.5\rb,-1270\rc,\r"),
            ("semicolons", "sep=;\nname;length_mm\né;63,5\nb;-1270\nc;\n"),
            ("tabs", "name\tlength_mm\né\t63,5\nb\t-1270\nc\t\n"),
            ("quoted commas", "\"name\",\"length_mm\"\né,\"63,5\"\nb,-1270\nc,NA\n"),
            ("empty rows", "\nname,length_mm,,\n,,,\né,63.5,,\n\n \nb,-1270,,\nc,,,\n,,,\n"),
            ("a title", "Row 3, Monday; wet\nname\n\nname;length_mm\né;63,5\nb;-1270\nc;-\n"),
            ("other columns", "Length (mm),note, NAME \n63.5,\"a,\nb\",é\n−1270,,b\n,,c\n"),
            ("centimetres", "Name,Length [cm]\né,6.35\nb,-127\nc,\n"),
            ("inches", "Name,Length in inches\né,2.5\nb,-50\nc,\n"),
            ("units in cells", "name,length\né,63.5 mm\nb,-1.27m\nc,\n"),
            ("thousands", "name;length_mm\né;63,5\nb;-1.270,0\nc;\n"),
            ("spaced thousands", "name;length_mm\né;63,500\nb;-1\u{202f}270\nc;\n"),
        ] {
            assert_eq!(read(text).unwrap(), clean, "{kind}");
        }
        let text = "\u{feff}name\tlength_mm\r\né\t63,5\r\nb\t-1270\r\nc\t\r\n";
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(
                read(text.encode_utf16().flat_map(order).collect::<Vec<_>>()).unwrap(),
                clean
            );
        }
        assert_eq!(read(b"name;length_mm\n\xe9;63,5\nb;-1270\nc;\n").unwrap(), clean);
    }

    #[test]
    fn what_could_be_read_two_ways_is_refused_by_its_line() {
        for (text, words) in [
            ("name,length_mm\r\n\r\n\r\na,x\r\n", "line 4: length_mm is \"x\""),
            ("name,length_mm\na,NaN\n", "not a length"),
            ("name,length_mm\na,70 71\n", "not a length"),
            ("name,length_mm\na,70 g\n", "not a length"),
            ("name,length_mm\na,63,5\n", "line 2 has more cells"),
            ("name,length_mm\na,\"1,270\"\n", "decimals or thousands"),
            ("name;length_mm\na;63,5\nb;1.270\n", "line 3"),
            ("name;length_mm\na;63.5\nb;1,270\n", "line 3"),
            ("name,length\na,63.5\n", "no unit"),
            ("name,length_mm,Length (cm)\na,1,1\n", "rename one"),
            ("a,63.5\n", "no header with the columns name, length"),
            ("PK\x03\x04", "workbook"),
        ] {
            let why = read(text).unwrap_err();
            assert!(why.contains(words), "{text:?}: {why}");
        }
    }
}

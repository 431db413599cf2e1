//! Point pairs from a CSV file.

use std::path::Path;

use super::Pair;
use crate::camera::Vec3;
use crate::error::{BadInput, Blame};
use crate::files;

const COLUMNS: [&str; 6] =
    ["camera_x_mm", "camera_y_mm", "camera_z_mm", "arm_x_mm", "arm_y_mm", "arm_z_mm"];
/// Far more than anyone measures, and few enough to fit at once.
const MAX_PAIRS: usize = 1000;
const MAX_MM: f32 = 20_000.0;

/// The header names the columns, in any order and among any others. Rows above it are skipped.
pub fn read_pairs(path: &Path) -> Result<Vec<Pair>, BadInput> {
    parse(&files::read_text(path)?).blame(path)
}

fn parse(text: &str) -> Result<Vec<Pair>, String> {
    // Spreadsheets use semicolons or tabs where the decimal mark is a comma.
    for delimiter in *b",;\t" {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
        let mut rows = builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
        let Some((columns, width)) = rows.find_map(|row| Some((columns(&row)?, row.len()))) else {
            continue;
        };
        let rows = rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).take(MAX_PAIRS + 1);
        let pairs = rows.map(|row| pair(&row, columns, width)).collect::<Result<Vec<_>, _>>()?;
        if pairs.len() > MAX_PAIRS {
            return Err(format!("it has more than the limit of {MAX_PAIRS} points"));
        }
        return Ok(pairs);
    }
    Err(format!("it has no header with the columns {}", COLUMNS.join(", ")))
}

fn columns(row: &csv::StringRecord) -> Option<[usize; 6]> {
    let found = COLUMNS.map(|name| row.iter().position(|cell| cell.eq_ignore_ascii_case(name)));
    found.into_iter().collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn pair(row: &csv::StringRecord, columns: [usize; 6], width: usize) -> Result<Pair, String> {
    let line = row.position().map_or(0, csv::Position::line);
    if row.iter().skip(width).any(|cell| !cell.is_empty()) {
        return Err(format!(
            "line {line} has more cells than the header: is a comma a decimal mark?"
        ));
    }
    let mut metres = [0.0; 6];
    for ((value, column), name) in metres.iter_mut().zip(columns).zip(COLUMNS) {
        let cell = row.get(column).unwrap_or_default();
        let mm = cell.replace(',', ".").parse::<f32>().ok().filter(|mm| mm.abs() <= MAX_MM);
        *value = mm
            .ok_or(format!("line {line}: {name} is {cell:?}, not millimetres within 20 m"))?
            / 1000.0;
    }
    Ok(Pair { camera: Vec3::from_row_slice(&metres[..3]), arm: Vec3::from_row_slice(&metres[3..]) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spreadsheets_file_reads_as_a_clean_one_does() {
        let clean = parse(&format!("{}\n1.5,2,3,4,5,-6\n", COLUMNS.join(","))).unwrap();
        assert_eq!(
            clean,
            [Pair {
                camera: Vec3::new(0.0015, 0.002, 0.003),
                arm: Vec3::new(0.004, 0.005, -0.006)
            }]
        );
        let saved = "Left arm, Monday\r\n\r\nnote;ARM_X_MM;arm_y_mm;arm_z_mm;camera_x_mm;camera_y_mm;camera_z_mm\r\n\
                     \"a;b\"; 4;5;-6;1,5;2;3\r\n;;;;;;\r\n";
        assert_eq!(parse(saved).unwrap(), clean);
    }

    #[test]
    fn a_cell_that_is_not_a_length_is_named() {
        for (row, words) in [
            ("1,2,x,4,5,6", "line 2: camera_z_mm"),
            ("1,2,3,4,5,NaN", "arm_z_mm"),
            ("1,5,2,3,4,5,6", "decimal"),
        ] {
            assert!(parse(&format!("{}\n{row}", COLUMNS.join(","))).unwrap_err().contains(words));
        }
        assert!(parse("1,2,3,4,5,6").unwrap_err().contains("no header"));
    }
}

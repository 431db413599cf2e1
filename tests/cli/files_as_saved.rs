//! Files as people and their tools really save them give the same result as clean ones.

use serde_json::json;

use crate::bench::*;

#[test]
fn frames_come_in_natural_order_and_clutter_is_not_a_frame() {
    let bench = Bench::with_frames(&["f10", "f9", "f 1 é"]);
    for clutter in [".DS_Store", "._f9.png", "Thumbs.db", "f9.txt"] {
        bench.write(&format!("frames/color/{clutter}"), "not a picture");
    }
    let names: Vec<_> = bench.frames("frames").iter().map(|frame| frame["name"].clone()).collect();
    assert_eq!(names, ["f 1 é", "f9", "f10"]);
}

#[test]
fn alpha_16_bit_colour_and_a_misleading_extension_change_nothing() {
    let bench = Bench::with_frames(&["a"]);
    let (clean, path) = (bench.frames("frames"), bench.path("frames/color/a.png"));
    image::open(&path).unwrap().into_rgba16().save(&path).unwrap();
    std::fs::rename(path, bench.path("frames/color/a.JPG")).unwrap();
    assert_eq!(bench.frames("frames"), clean);
}

#[test]
fn a_row_major_matrix_is_read_as_such() {
    let bench = Bench::with_frames(&["a"]);
    let clean = bench.frames("frames");
    bench.set_intrinsic(json!({ "intrinsic_matrix": [915, 0, 639.5, 0, 915, 359.5, 0, 0, 1] }));
    assert_eq!(bench.frames("frames"), clean);
}

#[test]
fn text_from_windows_is_read_in_utf_8_and_utf_16() {
    let bench = Bench::with_frames(&["a"]);
    let clean = bench.frames("frames --min-diameter 80");
    let intrinsic = include_str!("../fixtures/intrinsic.json").replace('\n', "\r\n");
    bench.write("frames/intrinsic.json", format!("\u{feff}{intrinsic}"));
    let config =
        "\u{feff}[pick]\r\nmin_diameter_mm = 80\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    bench.write("pippin.toml", config.collect::<Vec<_>>());
    assert_eq!(bench.frames("frames --config pippin.toml"), clean);
}

#[test]
fn padding_between_a_jpegs_headers_changes_nothing() {
    let bench = Bench::with_frames(&["a"]);
    let png = bench.path("frames/color/a.png");
    image::open(&png).unwrap().save(bench.path("frames/color/a.jpg")).unwrap();
    std::fs::remove_file(png).unwrap();
    let (clean, jpeg) = (bench.frames("frames"), bench.read("frames/color/a.jpg"));
    let (first_header, rest) = jpeg.split_at(4 + usize::from(jpeg[5]));
    bench.write("frames/color/a.jpg", [first_header, &[0; 4], rest].concat());
    assert_eq!(bench.frames("frames"), clean);
}

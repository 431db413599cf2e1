//! What a run writes, and how its options change that.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use image::{Luma, RgbImage};
use pippin::camera::DepthImage;
use serde_json::{Value, json};

use crate::bench::*;

#[test]
fn a_json_line_has_the_documented_fields_in_order() {
    let frames = Bench::with_frames(&["tree"]).frames("frames");
    let keys =
        |value: &Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    assert_eq!(keys(&frames[0]), "frame name fruits");
    assert_eq!((&frames[0]["frame"], &frames[0]["name"]), (&json!(0), &json!("tree")));
    assert_eq!(
        keys(&fruits(&frames[0])[0]),
        "track box score ripeness ripe red_share visible diameter_mm diameter_sd_mm position_m decision reason"
    );
}

#[test]
fn an_overlay_is_the_frame_with_marks_on_it() {
    let bench = Bench::with_frames(&["tree.1"]);
    bench.run("run frames --overlay out/").succeeded();
    let [plain, marked] = ["frames/color", "out"].map(|folder| {
        image::open(bench.path(&format!("{folder}/tree.1.png"))).unwrap().into_rgb8()
    });
    let changed = plain.pixels().zip(marked.pixels()).filter(|(a, b)| a != b).count();
    assert!((5000..1280 * 720 / 5).contains(&changed), "{changed}");
}

#[test]
fn without_depth_fruit_is_judged_but_never_picked() {
    let bench = Bench::with_frames(&["a"]);
    DepthImage::from_pixel(1280, 720, Luma([0])).save(bench.path("frames/depth/a.png")).unwrap();
    let all_holes = bench.frames("frames --arm sim");
    std::fs::remove_dir_all(bench.path("frames/depth")).unwrap();
    std::fs::remove_file(bench.path("frames/intrinsic.json")).unwrap();
    assert_eq!(bench.frames("frames --arm sim"), all_holes);
    let fruits = fruits(&all_holes[0]);
    assert!(
        fruits.iter().all(|fruit| fruit["diameter_mm"].is_null() && fruit["position_m"].is_null())
    );
    assert!(
        fruits.iter().any(|fruit| fruit["reason"] == "no_depth") && to_pick(&all_holes).is_empty()
    );
}

#[test]
fn a_frame_without_fruit_is_an_ordinary_result_at_any_size() {
    let bench = Bench::empty();
    for (width, height) in [(1, 1), (3000, 2), (424, 240)] {
        RgbImage::new(width, height)
            .save(bench.path(&format!("frames/color/{width}.png")))
            .unwrap();
    }
    let frames = bench.frames("frames --overlay out --arm sim");
    assert!(frames.len() == 3 && frames.iter().all(|frame| fruits(frame).is_empty()));
}

#[test]
fn depth_scale_is_honoured_and_defaults_to_millimetres() {
    let bench = Bench::with_frames(&["a"]);
    let distance = |scale: Value| {
        bench.set_intrinsic(json!({ "depth_scale": scale }));
        fruits(&bench.frames("frames")[0])[0]["position_m"][2].as_f64().unwrap()
    };
    assert!((distance(Value::Null) / distance(json!(2000)) - 2.0).abs() < 0.005);
}

#[test]
fn an_option_wins_over_the_file_which_wins_over_the_default() {
    let bench = Bench::with_frames(&["a"]);
    bench.write("pippin.toml", "[pick]\nmin_diameter_mm = 115\n");
    assert!(to_pick(&bench.frames("frames --config pippin.toml")).is_empty());
    assert_eq!(
        bench.frames("frames --config pippin.toml --min-diameter 65"),
        bench.frames("frames")
    );
}

#[test]
fn a_models_folder_is_found_from_the_configuration_files_own() {
    let bench = Bench::with_frames(&["a"]);
    bench.copy_models();
    bench.write("etc/pippin.toml", "[detect]\nmodels = '../models'\n");
    assert_eq!(bench.frames("frames --config etc/pippin.toml"), bench.frames("frames"));
}

#[test]
fn given_boxes_of_any_category_replace_the_detectors_and_a_leaf_is_not_picked() {
    let bench = Bench::with_frames(&["a"]);
    let frames = bench.frames("frames");
    let leaf = (0..).map(|step| json!([20.0 * f64::from(step), 300.0, 60.0, 60.0]));
    let leaf = leaf
        .into_iter()
        .find(|bounds| fruit_at(&frames[0], &rect(bounds), 1e-6).is_none())
        .unwrap();
    let boxes = [to_pick(&frames)[0]["box"].clone(), leaf];
    let annotations =
        boxes.each_ref().map(|bbox| json!({ "image_id": 4, "category_id": 9, "bbox": bbox }));
    let coco =
        json!({ "images": [{ "id": 4, "file_name": "color\\a.jpg" }], "annotations": annotations });
    bench.write("boxes.json", coco.to_string());
    let given = bench.frames("frames --detections boxes.json");
    let said: Vec<_> = fruits(&given[0])
        .iter()
        .map(|fruit| (&fruit["box"], fruit["reason"].as_str().unwrap()))
        .collect();
    assert_eq!(said, [(&boxes[0], "ready"), (&boxes[1], "not_apple")]);
}

#[test]
fn in_a_sequence_each_fruit_keeps_its_track_and_is_picked_once() {
    let bench = Bench::with_frames(&["a"]);
    bench.set_intrinsic(json!({ "fps": 5 }));
    let watched = bench.frames("frames --loop --frames 9");
    assert!(to_pick(&watched[..2]).is_empty(), "not before it is confirmed");
    let tracks =
        |frame| to_pick(std::slice::from_ref(frame)).into_iter().map(|fruit| &fruit["track"]);
    assert!(tracks(&watched[2]).count() > 3 && tracks(&watched[8]).eq(tracks(&watched[2])));
    // The base moves on several times, and the recording goes on showing the fruit that was picked.
    let run = bench.run("run frames --loop --frames 150 --arm sim").succeeded();
    let once = format!(" {} picked", tracks(&watched[2]).count());
    assert!(run.stdout.contains(&once), "{once} is not in {}", run.stdout);
}

#[test]
fn the_profile_has_each_stage_and_a_total_that_covers_them() {
    let bench = Bench::with_frames(&["a", "b"]);
    bench.run("profile frames --backend builtin --json p.json --jsonl out.jsonl").succeeded();
    let profile = &json_lines(bench.read("p.json"))[0];
    let count = fruits(&json_lines(bench.read("out.jsonl"))[0]).len() as f64;
    assert_eq!(
        (&profile["backend"], &profile["frames"], &profile["fruits_per_frame"]),
        (&json!("builtin"), &json!(2), &json!(count))
    );
    for stage in ["detect", "segment", "size", "decide"] {
        let ms = |stage: &str, figure: &str| profile["stages_ms"][stage][figure].as_f64().unwrap();
        assert!(ms(stage, "p50") <= ms(stage, "p99") && ms(stage, "max") <= ms("total", "max"));
    }
}

#[test]
fn an_endless_run_ends_in_good_order_on_a_closed_pipe_or_an_interrupt() {
    let bench = Bench::with_frames(&["a"]);
    for interrupt in [false, true] {
        let mut command = bench.command("run frames --loop --jsonl -");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        if interrupt {
            let process = nix::unistd::Pid::from_raw(child.id() as i32);
            nix::sys::signal::kill(process, nix::sys::signal::SIGINT).unwrap();
            lines.for_each(drop);
        } else {
            drop(lines);
        }
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && !stderr.contains("error"), "{stderr}");
        assert_eq!(stderr.contains("fruit sighted"), interrupt);
    }
}

#[test]
fn a_closed_pipe_ends_a_subcommand_without_a_word() {
    let bench = Bench::with_frames(&["a"]);
    bench.write("old.mcap", include_bytes!("../fixtures/recording-1.mcap"));
    bench.write("capture", [1, 2, 3, 0]);
    for (arguments, code) in [
        ("--help", 0),
        ("completions bash", 0),
        ("run frames", 0),
        ("profile frames --json -", 0),
        ("export frames exported", 0),
        ("report old.mcap", 0),
        ("monitor capture", 0),
        ("engines list", 0),
        ("demo --frames 1", 0),
        ("doctor realsense:0", 1), // its status is its verdict
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let run = Run::of(bench.command(arguments).stdout(closed));
        let is_quiet = !run.stderr.contains("error:") && !run.stderr.contains("panicked");
        assert!(run.code == Some(code) && is_quiet, "{arguments}: {:?} {}", run.code, run.stderr);
    }
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(Run::of(bench.command("run nowhere").stderr(closed)).code, Some(2));
}

#[test]
fn a_closed_pipe_that_leaves_overlays_unwritten_is_an_error() {
    let (bench, (reader, writer)) = (Bench::with_frames(&["a"]), std::io::pipe().unwrap());
    drop(reader);
    let run = Run::of(bench.command("run frames --jsonl - --overlay out").stdout(writer));
    assert!(run.code == Some(1) && run.stderr.contains("incomplete"), "{}", run.stderr);
}

#[test]
fn a_log_that_standard_output_appends_to_keeps_its_lines() {
    let bench = Bench::with_frames(&["a"]);
    bench.write("log", "{}\n");
    let log = std::fs::File::options().append(true).open(bench.path("log")).unwrap();
    Run::of(bench.command("run frames --jsonl /dev/stdout").stdout(log)).succeeded();
    assert_eq!(json_lines(bench.read("log")).len(), 2);
}

#[test]
fn onnx_runtime_keeps_no_device_id_and_no_telemetry() {
    let bench = Bench::empty();
    let mut command = bench.command("run sim --frames 1 --backend onnxruntime");
    // It holds back by itself under CI's variables, so only what finds the library is passed on.
    let needed = ["HOME", "XDG_DATA_HOME", "ORT_DYLIB_PATH"];
    command.env_clear().envs(std::env::vars().filter(|(name, _)| needed.contains(&&name[..])));
    Run::of(command.env("XDG_CACHE_HOME", bench.path("cache"))).succeeded();
    assert!(!bench.path("cache").exists());
}

//! What a run recorded comes out again, to the byte.

use std::collections::HashSet;

use serde_json::json;

use crate::bench::*;

/// Records `arguments` into `a.mcap`, and returns the run.
#[track_caller]
pub fn record(bench: &Bench, arguments: &str) -> Run {
    bench.run(&format!("run {arguments} --record a.mcap --jsonl -")).succeeded()
}

#[track_caller]
pub fn replay(bench: &Bench, arguments: &str) -> Run {
    bench.run(&format!("run {arguments} --jsonl -")).succeeded()
}

#[test]
fn a_folder_stands_for_the_one_run_in_it() {
    let (bench, run) = (Bench::with_frames(&["a"]), "run frames --min-diameter 110 --jsonl -");
    let then = bench.run(&format!("{run} --record runs/first.mcap")).succeeded();
    assert!(then.stdout.contains("too_small") && replay(&bench, "runs").stdout == then.stdout);
    bench.run(&format!("{run} --record runs/second.mcap")).succeeded();
    bench.refuses("run runs", &["2 runs", "second.mcap"]);
}

#[test]
fn a_closed_loop_replays_byte_for_byte_and_other_settings_list_what_they_change() {
    let bench = Bench::empty();
    let then = record(&bench, "sim:3 --arm sim --frames 45 --min-diameter 60 --retain 20-80");
    assert!(picks_ended(&then.stderr) >= 4 && then.stdout.contains("\"picking\""));

    // With --changes, nothing is taken from the recorded sightings.
    let now = replay(&bench, "a.mcap --changes none.jsonl --record b.mcap");
    assert!(now.stdout == then.stdout && bench.read("none.jsonl").is_empty(), "{}", now.stderr);
    assert_eq!(picks_ended(&now.stderr), picks_ended(&then.stderr));
    let again = replay(&bench, "b.mcap");
    assert!(again.stdout == then.stdout && !again.stderr.contains("seen differently"));

    bench.write("large.toml", "[pick]\nmin_diameter_mm = 110");
    let strict = replay(&bench, "a.mcap --config large.toml --changes changes.jsonl");
    let (then, strict) = (json_lines(then.stdout), json_lines(strict.stdout));
    let changes = json_lines(bench.read("changes.jsonl"));
    let no_longer = |change: &&serde_json::Value| {
        change["before"]["decision"] == "pick" && change["after"]["reason"] == "too_small"
    };
    assert!(to_pick(&strict).is_empty());
    assert_eq!(changes.iter().filter(no_longer).count(), to_pick(&then).len());
    // The other recorded settings stay: --retain would move every size.
    assert_eq!(fruits(&strict[0])[0]["diameter_mm"], fruits(&then[0])[0]["diameter_mm"]);
}

#[test]
fn the_recorded_controller_picks_the_same_fruit_when_other_settings_renumber_the_tracks() {
    let bench = Bench::empty();
    let then = json_lines(record(&bench, "sim:3 --arm sim --frames 25 --min-score 0.05").stdout);
    let mut scores: Vec<f64> =
        to_pick(&then).iter().map(|fruit| fruit["score"].as_f64().unwrap()).collect();
    scores.sort_by(f64::total_cmp);
    let now =
        bench.frames(&format!("a.mcap --min-score {} --record b.mcap", scores[scores.len() / 2]));
    let (mut in_hand, mut renumbered) = (0, 0);
    for (then, now) in then.iter().zip(&now) {
        for fruit in fruits(now) {
            let was = fruit_at(then, &rect(&fruit["box"]), 0.99).unwrap();
            renumbered += usize::from(was["track"] != fruit["track"]);
            if fruit["reason"] == "picking" {
                assert_eq!(was["reason"], "picking");
                in_hand += 1;
            }
        }
    }
    assert!(in_hand > 0 && renumbered > 0, "{in_hand} {renumbered}");
    bench.run("report b.mcap").succeeded();
    let was_in_hand = |track: &str| {
        now.iter().flat_map(fruits).any(|fruit| {
            fruit["track"].as_u64() == track.parse().ok() && fruit["reason"] == "picking"
        })
    };
    assert!(
        crate::report::rows(&bench)
            .iter()
            .filter(|row| row["picked"] == "true")
            .all(|row| was_in_hand(&row["track"]))
    );
}

#[test]
fn stills_replay_with_their_arm_their_given_boxes_their_calibration_or_no_depth() {
    let boxes = json!({
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "bbox": [600.25, 300.5, 70, 71]}],
    });
    for options in ["--arm sim", "--detections boxes.json", "--config robot/pippin.toml", ""] {
        let bench = Bench::with_frames(&["a", "b"]);
        bench.write("boxes.json", boxes.to_string());
        bench.write(
            "robot/arm.json",
            include_str!("../fixtures/calibration-1.json").replace("\"arm\": 1", "\"arm\": 0"),
        );
        let workspace = "[[arm.workspace]]\nmin_mm = [0, 0, 0]\nmax_mm = [50, 50, 50]";
        bench.write("robot/pippin.toml", format!("[arm]\ncalibration = 'arm.json'\n{workspace}"));
        if options.is_empty() {
            std::fs::remove_dir_all(bench.path("frames/depth")).unwrap();
        }
        let then = record(&bench, &format!("frames {options}")).stdout;
        assert_eq!(then.contains("out_of_reach"), options.contains("robot"));
        for folder in ["frames", "robot"] {
            std::fs::remove_dir_all(bench.path(folder)).unwrap();
        }
        assert!(replay(&bench, "a.mcap --changes changes.jsonl").stdout == then, "{options}");
    }
}

#[test]
fn what_other_settings_give_does_not_depend_on_where_the_files_end_and_a_lost_file_is_counted() {
    let bench = Bench::empty();
    record(&bench, "sim:3 --arm sim --frames 12");
    bench.write("quota.toml", "[record]\nquota_mb = 100");
    replay(&bench, "a.mcap --record b.mcap --config quota.toml");
    assert!(
        replay(&bench, "a.mcap --sizer bbox").stdout
            == replay(&bench, "b.mcap --sizer bbox").stdout
    );

    let second = replay(&bench, "b.0001.mcap").stdout.lines().count()
        - replay(&bench, "b.0002.mcap").stdout.lines().count();
    let mut damaged = bench.read("b.0001.mcap");
    damaged[100_000..104_000].fill(7);
    bench.write("b.0001.mcap", damaged);
    bench.refuses("run b.mcap", &["b.0001.mcap", "damaged"]);
    std::fs::remove_file(bench.path("a.mcap")).unwrap();
    bench.write("notes.mcap", "somebody else's");
    bench.run("report .").succeeded();
    let page = String::from_utf8(bench.read("pippin-report/report.html")).unwrap();
    assert!(
        page.contains(&format!(">{second} frames are missing"))
            && page.contains("b.0001.mcap: unreadable")
    );
    std::fs::remove_file(bench.path("b.0001.mcap")).unwrap();
    assert!(replay(&bench, "b.mcap").stderr.contains(&format!("{second} frame(s) missed")));
}

#[test]
fn with_another_arm_or_in_a_loop_a_recording_is_only_its_frames() {
    let bench = Bench::with_frames(&["a", "b"]);
    record(&bench, "frames --min-diameter 70");
    assert_eq!(
        bench.frames("a.mcap --arm sim"),
        bench.frames("frames --arm sim --min-diameter 70")
    );
    let looped = bench.frames("a.mcap --loop --frames 3");
    assert_eq!(looped.iter().map(|line| &line["name"]).collect::<Vec<_>>(), ["a", "b", "a"]);
    bench.refuses("run a.mcap --arm sim --changes -", &["--changes", "without --arm"]);
    bench.refuses("run a.mcap --depth-scale 500", &["only for ROS 2"]);
    bench.refuses("run frames --changes -", &["--changes", "recordings"]);
}

#[test]
fn a_recording_of_format_1_opens_whole() {
    let bench = Bench::empty();
    bench.write("old.mcap", include_bytes!("../fixtures/recording-1.mcap"));
    let then = json_lines(include_str!("../fixtures/recording-1.jsonl"));
    let now = replay(&bench, "old.mcap --overlay out");
    bench.copy_models();
    assert!(!replay(&bench, "old.mcap --models models").stderr.contains("recorded sightings"));
    assert!(picks_ended(&now.stderr) > 0);
    // Whatever the networks have become, the recorded sightings stand.
    let boxes = |lines: &[serde_json::Value]| -> HashSet<_> {
        let of = |line: &serde_json::Value| {
            fruits(line)
                .iter()
                .map(|fruit| [&line["name"], &fruit["box"], &fruit["reason"]].map(Clone::clone))
                .collect::<Vec<_>>()
        };
        lines.iter().flat_map(of).collect()
    };
    assert!(!boxes(&then).is_empty() && boxes(&json_lines(now.stdout)) == boxes(&then));
    assert_eq!(std::fs::read_dir(bench.path("out")).unwrap().count(), then.len());
}

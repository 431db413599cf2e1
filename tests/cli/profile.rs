//! `pippin profile`: its outputs, its verdicts, and a made-up Jetson's sensors.

use pippin::jetson::{Jetson, Reading};
use pippin::report::profile::{Profile, Table};
use serde_json::{Value, json};

use crate::bench::*;

fn read(bench: &Bench, name: &str) -> Value {
    serde_json::from_slice(&bench.read(name)).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn the_json_the_trace_and_the_page_tell_of_the_same_frames() {
    let bench = Bench::with_frames(&["a", "b", "c"]);
    bench.write("slow.toml", "arm.baud = 38400");
    let outputs = "--json p.json --trace t.json --html p.html";
    let run =
        bench.run(&format!("profile frames --arm sim --config slow.toml {outputs}")).succeeded();
    let (profile, trace) = (read(&bench, "p.json"), read(&bench, "t.json"));
    let named = |name: &'static str| {
        trace.as_array().unwrap().iter().filter(move |its| its["name"] == name)
    };
    let slices = |name| {
        named(name).map(|its| [number(&its["ts"]), number(&its["ts"]) + number(&its["dur"])])
    };
    let mut reached: Vec<_> = slices("frame").map(|[start, _]| start).collect();
    for stage in ["detect", "segment", "size", "decide"] {
        assert!(slices(stage).map(|[start, _]| start).eq(reached));
        reached = slices(stage).map(|[_, end]| end).collect();
        let longest_ms = slices(stage).map(|[start, end]| (end - start) / 1e3).fold(0.0, f64::max);
        let max_ms = number(&profile["stages_ms"][stage]["max"]);
        assert!((max_ms - longest_ms).abs() <= 0.002 + max_ms / 1000.0, "{stage}");
    }
    assert!(reached.len() == 3 && slices("frame").map(|[_, end]| end).eq(reached.clone()));
    let span_s = (reached[2] - slices("frame").next().unwrap()[0]) / 1e6;
    assert!((number(&profile["frames_per_s"]) - 3.0 / span_s).abs() < 0.01);

    // An offer of even one target is over 40 bytes, and at this rate 3,840 go in a second.
    let ends: Vec<_> = named("serial").map(|its| number(&its["ts"])).collect();
    assert!(ends.len() == 6 && ends.chunks(2).all(|us| us[1] - us[0] > 1e6 * 40.0 / 3840.0));
    let total_ms = number(&profile["stages_ms"]["total"]["p50"]);
    assert!(number(&profile["capture_to_serial_ms"]["p50"]) > total_ms);
    assert!(number(&profile["peak_memory_mb"]) > 1280.0 * 720.0 * 5.0 / 1e6);
    assert_eq!(profile["dropped_frames"], json!({ "camera": 0, "port": 0 }));
    assert!(profile["capture_to_decision_ms"].is_null() && profile["gpu_stages_ms"] == json!({}));

    let (page, total) =
        (String::from_utf8(bench.read("p.html")).unwrap(), format!("{total_ms:.2}"));
    assert!(page.contains(&total) && page.contains("<polyline") && run.stdout.contains(&total));
}

#[test]
fn a_camera_that_outruns_the_pipeline_has_its_frames_dropped_and_its_waiting_timed() {
    let bench = Bench::with_frames(&["a"]);
    let camera = "frames --camera-fps 1000 --frames 4 --backend builtin --arm sim";
    bench.run(&format!("profile {camera} --jsonl out.jsonl --json p.json")).succeeded();
    let profile = read(&bench, "p.json");
    assert!(profile["frames"] == 4 && number(&profile["dropped_frames"]["camera"]) > 0.0);
    assert_eq!(profile["dropped_frames"]["--jsonl"], 0);
    let [total, decision, serial] = [
        &profile["stages_ms"]["total"],
        &profile["capture_to_decision_ms"],
        &profile["capture_to_serial_ms"],
    ];
    assert!([total, decision, serial].map(|times| number(&times["max"])).is_sorted());
    assert_eq!(json_lines(bench.read("out.jsonl")).len(), 4);
}

#[test]
fn it_compares_with_the_first_releases_json_and_a_missed_budget_fails_after_its_outputs() {
    let bench = Bench::with_frames(&["a"]);
    let earlier = json!({
        "backend": "tensorrt", "frames": 9, "fruits_per_frame": 2.0,
        "stages_ms": { "total": { "p50": 0.5, "p99": 100_000.0, "max": 100_000.0 } },
    });
    bench.write("old.json", earlier.to_string());
    let run = bench.run("profile frames --compare old.json --budget-ms 0.001 --json p.json");
    assert!(run.code == Some(1) && run.stderr.contains("over the budget of 0.001 ms"));
    let p50 = number(&read(&bench, "p.json")["stages_ms"]["total"]["p50"]);
    let total = run.stdout.lines().find(|line| line.starts_with("total")).unwrap();
    let cells: Vec<_> = total.split_whitespace().collect();
    let change: f64 = cells[5].trim_end_matches('%').parse().unwrap();
    assert!(cells[4] == "0.50" && (0.5 * (1.0 + change / 100.0) - p50).abs() < 0.001, "{total}");
    assert!(cells[7].starts_with('-') && run.stdout.contains("was tensorrt, 9 frames"));
    bench.run("profile frames --compare p.json --budget-ms 600000").succeeded();

    for output in ["--json", "--html", "--trace", "--jsonl"] {
        bench.refuses(&format!("profile frames --compare old.json {output} old.json"), &["input"]);
    }
    bench.refuses(
        "profile frames --compare frames/intrinsic.json",
        &["intrinsic.json", "profile --json"],
    );
    bench.refuses("profile frames --html same --trace same", &["its own place"]);
    bench.refuses("profile realsense --camera-fps 30", &["camera.fps"]);
    for budget in ["0", "-1", "NaN"] {
        bench.refuses(&format!("profile frames --budget-ms {budget}"), &["above 0"]);
    }
}

/// Each line is a file, and what is in it.
fn jetson(files: &str) -> (Bench, Jetson) {
    let tree = Bench::empty();
    assert!(Jetson::at(&tree.path("")).is_none());
    tree.write("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1");
    for (path, contents) in files.lines().filter_map(|line| line.trim().split_once(' ')) {
        tree.write(path, format!("{contents}\n"));
    }
    let jetson = Jetson::at(&tree.path("")).unwrap();
    (tree, jetson)
}

const ORIN_NANO: &str = "
    etc/nvpmodel.conf < POWER_MODEL ID=1 NAME=25W >
    var/lib/nvpmodel/status pmode:0001
    sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq 1344000
    sys/devices/system/cpu/cpufreq/policy4/scaling_cur_freq 729600
    sys/class/devfreq/15340000.vic/cur_freq 115200000
    sys/class/devfreq/17000000.gpu/cur_freq 918000000
    sys/class/devfreq/17000000.gpu/device/load 425
    sys/class/thermal/thermal_zone0/temp 51500
    sys/class/thermal/thermal_zone2/temp -256000
    sys/class/thermal/thermal_zone8/temp 53250
    sys/class/thermal/cooling_device0/type cpufreq-cpu0
    sys/class/thermal/cooling_device0/cur_state 0
    sys/class/thermal/cooling_device1/type devfreq-17000000.gpu
    sys/class/thermal/cooling_device1/cur_state 0
    sys/class/thermal/cooling_device2/type pwm-fan
    sys/class/thermal/cooling_device2/cur_state 2
    sys/class/hwmon/hwmon1/name ina3221
    sys/class/hwmon/hwmon1/in1_label VDD_IN
    sys/class/hwmon/hwmon1/in1_input 5000
    sys/class/hwmon/hwmon1/curr1_input 2400
    sys/class/hwmon/hwmon1/in2_label VDD_CPU_GPU_CV
    sys/class/hwmon/hwmon1/in2_input 5000
    sys/class/hwmon/hwmon1/curr2_input 900
    sys/class/hwmon/hwmon3/name soctherm_oc
    sys/class/hwmon/hwmon3/oc1_event_cnt 1
    sys/class/hwmon/hwmon3/oc3_event_cnt 40";

#[test]
fn an_orin_nano_is_read_in_its_own_units_and_its_fan_is_not_throttling() {
    let (tree, jetson) = jetson(ORIN_NANO);
    let (sensors, expected) = (
        jetson.sensors(),
        Reading {
            cpu_mhz: Some(1344.0),
            gpu_mhz: Some(918.0),
            gpu_load_percent: Some(42.5),
            temperature_c: Some(53.25),
            power_w: Some(12.0),
            throttled: Some(false),
            over_current_events: Some(41),
        },
    );
    assert_eq!(sensors.read(), expected);
    tree.write("sys/class/thermal/cooling_device1/cur_state", "3");
    assert_eq!(sensors.read().throttled, Some(true));
}

#[test]
fn an_agx_orins_rails_are_summed_once_each_and_one_that_cannot_be_read_leaves_no_sum() {
    let rails = [
        (1, 1, "VDD_GPU_SOC"),
        (1, 2, "VDD_CPU_CV"),
        (1, 3, "VIN_SYS_5V0"),
        (2, 1, "NC"),
        (2, 2, "VDDQ_VDD2_1V8AO"),
    ];
    let files = rails.map(|(chip, n, name)| {
        let at = format!("sys/class/hwmon/hwmon{chip}");
        format!("{at}/name ina3221\n{at}/in{n}_label {name}\n{at}/in{n}_input 2000\n{at}/curr{n}_input {n}000\n")
    });
    let (tree, jetson) = jetson(&files.concat());
    let sensors = jetson.sensors();
    assert_eq!(sensors.read(), Reading { power_w: Some(2.0 + 4.0 + 6.0), ..Reading::default() });
    tree.write("sys/class/hwmon/hwmon1/curr2_input", "");
    assert_eq!(sensors.read(), Reading::default());
}

#[test]
fn on_a_jetson_a_profile_has_its_power_mode_and_the_joules_of_a_frame() {
    use pippin::backend::Workers;
    use pippin::daemon::Pipeline;
    use pippin::infer::{Backend, Models};
    use pippin::tap::Tap;

    let ((_tree, jetson), config) = (jetson(ORIN_NANO), pippin::config::Config::default());
    let workers = Workers::start(Backend::Builtin, &Models::shipped().unwrap()).unwrap();
    let mut pipeline =
        Pipeline::new(&config, None, workers, pippin::perceive::Finder::Detector, true);
    let mut harvest = pippin::harvest::Harvest::new(config.pick, Default::default());
    let frame = pippin::sim::Scene::new(1, 0).photograph(String::new());
    let processed = pipeline.process(frame, 0, &mut harvest).unwrap();
    let mut profile = Profile::new(Some(jetson));
    profile.observe(&processed).and_then(|()| profile.finish()).unwrap();

    let figures = profile.figures(Backend::Builtin, &Default::default());
    let joules = number(&json!(figures)["jetson"]["joules_per_frame"]);
    assert!((joules - 12.0 * processed.timeline.total().as_secs_f64()).abs() < 1e-4);
    let table = Table { now: &figures, earlier: None };
    for fact in ["25W", "918 MHz", "53.2 °C", "0.0% of the time", "12.0 W", "on VDD_IN"] {
        assert!(table.to_string().contains(fact), "{fact} is not in {table}");
    }
    assert!(profile.page(table).unwrap().contains("GPU clock<small>"));
}

//! Each fault, alone, on a robot that is otherwise ready.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

use anyhow::anyhow;
use pippin::daemon::Report;
use pippin::doctor::Check::*;
use pippin::doctor::State::{Fail, Warn};
use pippin::doctor::service::Settings;
use pippin::gpu::Gpu;
use pippin::infer::{Backend, TensorRt};
use pippin::source::realsense::{Claim, plugged_in};
use pippin::tap::Trouble;
use pippin_wire::{Epoch, Gate, Outlook, Reason, State, Tick, ToController, Welcome};

use super::robot::*;

const NAME_PORT: &str = "$ sudo /usr/share/pippin/name-port ";
const BUILD_SDK: &str = "$ sudo /usr/share/pippin/build-librealsense";

fn daemon() -> Report {
    let (epoch, heard, state, reason) = (Epoch(1), Tick(0), State::Looking, Reason::None);
    let outlook = Some(Outlook { epoch, heard, state, reason, pickable: 0, waiting: 0 });
    Report { pid: 812, backend: Some(Backend::Tensorrt), outlook, ..Report::default() }
}

#[test]
fn a_ready_robot_has_no_fault_and_its_live_controller_is_only_greeted() {
    let mut robot = Robot::ready();
    robot.is_sound();
    assert!(!robot.heard.is_empty());
    assert!(robot.heard.iter().all(|it| matches!(it, ToController::Greeting { .. })));
    assert!(!robot.machine.user.cache.exists());
}

#[test]
fn jetpack_that_is_absent_unreadable_or_too_old_is_named() {
    let (mut robot, file) = (Robot::ready(), "etc/nv_tegra_release");
    robot.tree.write(file, "# R38 (release), REVISION: 2.1, GCID: 1");
    robot.is_sound();
    robot.tree.write(file, "# R35 (release), REVISION: 4.1, GCID: 1");
    robot.has(Fail, Jetpack, &["35.4.1", "6.2"]);
    robot.tree.write(file, "# R36 (release), REVISION: 3.0, GCID: 1");
    robot.has(Warn, Jetpack, &["JetPack 6.0", "TensorRT 8", "6.2"]);
    robot.tree.write(file, "");
    robot.has(Warn, Jetpack, &["names no release"]);
    fs::remove_file(robot.tree.path(file)).unwrap();
    robot.has(Warn, Jetpack, &["no Jetson"]);
}

#[test]
fn a_low_power_mode_is_told_the_number_of_the_highest_budget() {
    let (mut robot, file) = (Robot::ready(), "var/lib/nvpmodel/status");
    robot.tree.write(file, "pmode:0002\n");
    robot.is_sound();
    robot.tree.write(file, "pmode:0003 fmode:quiet");
    robot.has(Warn, Power, &["is 7W", "$ sudo nvpmodel -m 1 "]);
    robot.tree.write(file, "pmode:0009");
    robot.has(Warn, Power, &["unknown"]);
}

#[test]
fn without_a_gpu_each_missing_library_is_named_as_this_build_and_machine_have_it() {
    let mut robot = Robot::ready();
    robot.plan.config.detect.backend = Backend::Auto;
    robot.machine.daemons = Ok(vec![Report { backend: None, ..daemon() }]);
    let says = |robot: &mut Robot, words| robot.examine().iter().any(|it| it.found.contains(words));
    assert!(says(&mut robot, "may be building them"));
    assert_eq!(says(&mut robot, "NVRTC"), pippin::gpu::compile("sm_87").is_err());
    let (has_shim, has_gpu) = (TensorRt::is_built_in().is_ok(), Gpu::open().is_ok());
    assert_eq!(says(&mut robot, "without TensorRT's headers"), !has_shim);
    assert_eq!(says(&mut robot, "libnvinfer.so is not installed"), has_shim && !has_gpu);
    robot.tree.write("etc/ld.so.cache", b"\xff\0libnvinfer.so.10\0");
    assert_eq!(says(&mut robot, "cannot be tried without CUDA"), has_shim && !has_gpu);
}

#[test]
fn an_sdk_that_hangs_is_given_up_on() {
    let mut robot = Robot::ready();
    robot.machine.patience = Duration::from_millis(10);
    robot.machine.survey = |_| loop {
        std::thread::park()
    };
    robot.has(Fail, Camera, &["has hung"]);
}

#[test]
fn a_device_that_is_no_terminal_is_named() {
    let mut robot = Robot::ready();
    robot.plan.port = Some("/dev/null".into());
    robot.has(Fail, Controller, &["/dev/null", "cannot open it as a serial port"]);
}

#[test]
fn on_the_cpu_the_detector_that_is_tried_is_the_8_bit_one() {
    let mut robot = Robot::ready();
    robot.tree.copy_models();
    let mut manifest: serde_json::Value =
        serde_json::from_slice(&robot.tree.read("models/manifest.json")).unwrap();
    // The hash of "abc", from FIPS 180-2.
    manifest["detector"]["int8"]["sha256"] =
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad".into();
    robot.tree.write("models/detector.int8.onnx", "abc");
    robot.tree.write("models/manifest.json", manifest.to_string());
    robot.plan.config.detect.models = Some(robot.tree.path("models"));
    robot.has(Fail, Engines, &["int8", "cannot load it"]);
}

#[test]
fn missing_models_are_named() {
    let mut robot = Robot::ready();
    robot.plan.config.detect.models = Some(robot.tree.path("nowhere"));
    robot.has(Fail, Configuration, &["nowhere", "detect.models"]);
}

#[test]
fn a_missing_sdk_and_a_camera_that_only_usb_sees_are_both_sent_to_the_build_script() {
    let mut robot = Robot::ready();
    robot.plug_in("2-1", "5000");
    robot.machine.survey = |sysfs| Ok(plugged_in(sysfs));
    robot.has(Fail, Camera, &["USB sees a RealSense D435i", "RSUSB", BUILD_SDK]);
    robot.machine.sdk = Err(anyhow!("there is none"));
    robot.has(Fail, Realsense, &["there is none", BUILD_SDK]);
}

#[test]
fn no_camera_several_another_and_a_failing_sdk_are_each_named() {
    let mut robot = Robot::ready();
    robot.machine.survey = |_| Ok(Vec::new());
    robot.has(Fail, Camera, &["no RealSense camera", "$ lsusb"]);
    robot.machine.survey = |_| Err(anyhow!("libusb failed"));
    robot.has(Fail, Camera, &["libusb failed"]);
    robot.machine.survey =
        |_| Ok(vec![camera(Some("77"), Some(480)), camera(Some(SERIAL), Some(5000))]);
    robot.has(Fail, Camera, &["several", "77", SERIAL, "PIPPIN_SOURCE=realsense:SERIAL"]);
    robot.plan.serial = Some("78".into());
    robot.has(Fail, Camera, &["serial 78", SERIAL]);
    robot.plan.serial = Some(SERIAL.into());
    robot.is_sound();
}

#[test]
fn a_camera_on_usb_2_fails_and_one_of_unknown_speed_warns() {
    let mut robot = Robot::ready();
    robot.machine.survey = |_| Ok(vec![camera(Some(SERIAL), Some(480))]);
    robot.has(Fail, Usb, &["USB 2", "cable"]);
    robot.machine.survey = |_| Ok(vec![camera(Some(SERIAL), None)]);
    robot.has(Warn, Usb, &["unknown"]);
}

#[test]
fn an_absent_port_is_told_the_ports_that_there_are() {
    let mut robot = Robot::ready();
    fs::remove_file(robot.tree.path("dev/pippin-arm")).unwrap();
    robot.has(Fail, Port, &["is not there", "no USB adapter"]);
    ["ttyTHS1", "ttyACM0", "ttyS0"]
        .iter()
        .for_each(|it| robot.tree.write(&format!("dev/{it}"), ""));
    robot.has(
        Fail,
        Port,
        &["has /dev/ttyACM0, /dev/ttyTHS1\n", &format!("{NAME_PORT}/dev/ttyACM0")],
    );
    robot.plan.port = Some(robot.tree.path("dev/ttyS0"));
    robot.has(Fail, Port, &["no serial port", "PIPPIN_PORT"]);
    robot.plan.port = None;
    robot.has(Fail, Port, &["no port is given"]);
}

#[test]
fn a_port_is_open_to_its_owner_and_its_group_and_closed_to_others() {
    let mut robot = Robot::ready();
    let set = |robot: &Robot, path, mode| {
        fs::set_permissions(robot.tree.path(path), Permissions::from_mode(mode)).unwrap()
    };
    set(&robot, "var/lib/pippin", 0o777);
    set(&robot, "dev/pippin-arm", 0o660);
    robot.machine.user.uid += 1;
    robot.has(Fail, Port, &["is closed to pippin", "$ sudo "]);
    robot.machine.user.groups.push(robot.port().gid());
    robot.is_sound();
    set(&robot, "dev/pippin-arm", 0o620);
    robot.has(Fail, Port, &["is closed to pippin", NAME_PORT]);
}

#[test]
fn a_console_on_the_port_is_named_with_its_unit_and_is_sent_nothing() {
    let mut robot = Robot::ready();
    let stat = |terminal| format!("640 (a) 1 2 3 4) S 1 640 640 {terminal} 640 4194560");
    robot.tree.write("proc/640/stat", stat(robot.port().rdev()));
    robot.has(Fail, Port, &["login console", "$ ps -fp 640"]);
    robot.tree.write("proc/640/cgroup", "0::/system.slice/nvgetty.service\n");
    robot.has(Fail, Port, &["login console", "$ sudo systemctl mask --now nvgetty.service"]);
    robot.tree.write("proc/640/stat", stat(robot.port().rdev() + 1));
    let consoles = |number| format!("tty0  -WU (E  p  )    4:1\nttyTCU0  -W- (EC p  )  {number}\n");
    robot.tree.write("proc/consoles", consoles(robot.port_number()));
    robot.has(Fail, Port, &["kernel's console", "console=ttyTCU0"]);
    assert!(robot.heard.is_empty());
    robot.tree.write("proc/consoles", consoles(robot.port_number() + "0"));
    robot.is_sound();
}

#[test]
fn modem_manager_matters_only_while_it_runs_and_may_probe_this_port() {
    let mut robot = Robot::ready();
    let udev = format!("run/udev/data/c{}", robot.port_number());
    robot.tree.write(&udev, "S:pippin-arm\nE:ID_BUS=usb\nE:ID_MM_CANDIDATE=1\n");
    robot.is_sound();
    robot.tree.write("proc/590/comm", "ModemManager\n");
    robot.has(Fail, Port, &["ModemManager", NAME_PORT]);
    fs::remove_file(robot.tree.path("lib/systemd/system/pippin.service")).unwrap();
    robot.has(Fail, Port, &["$ sudo systemctl disable --now ModemManager"]);
    robot.tree.write(&udev, "E:ID_BUS=usb\nE:ID_MM_DEVICE_IGNORE=1\n");
    robot.is_sound();
}

#[test]
fn an_ftdi_adapter_at_its_default_latency_warns() {
    let mut robot = Robot::ready();
    let timer = format!("sys/dev/char/{}/device/latency_timer", robot.port_number());
    robot.tree.write(&timer, "16\n");
    robot.has(Warn, Port, &["FTDI", "16 ms", NAME_PORT]);
    robot.tree.write(&timer, "1\n");
    robot.is_sound();
}

#[test]
fn a_port_that_another_program_has_locked_is_left_alone() {
    let mut robot = Robot::ready();
    robot.lock_port();
    robot.tree.write("proc/812/comm", "picocom\n");
    robot.has(Fail, Port, &["process 812", "picocom"]);
    assert!(robot.heard.is_empty());
}

#[test]
fn a_silent_controller_is_named_with_the_baud_rate() {
    let mut robot = Robot::ready();
    robot.welcome = |_| None;
    robot.has(Fail, Controller, &["nothing answers", "115200", "pippin monitor --port"]);
}

#[test]
fn a_controller_of_another_protocol_or_with_no_arms_fails_and_one_that_rehearses_does_not() {
    let mut robot = Robot::ready();
    robot.gate = Gate::rehearsal(1);
    robot.is_sound();
    robot.gate = Gate::live(0);
    robot.has(Fail, Controller, &["no arm", "arm-check"]);
    robot.welcome = |welcome| Some(Welcome { version: 2, ..welcome });
    robot.has(Fail, Controller, &["protocol 2", "pippin_wire.h"]);
}

#[test]
fn each_thing_that_would_keep_targets_from_being_live_is_named_with_its_command() {
    let mut robot = Robot::ready();
    let calibrate = "$ sudo -u pippin pippin calibrate realsense --arm ";
    robot.gate = Gate::live(2);
    robot.has(Warn, Calibration, &["1 of the controller's 2 arms"]);
    robot.plan.config.arm.workspace.extend_from_within(..);
    robot.has(Fail, Calibration, &["arm 1", calibrate, "--arm-number 1"]);
    robot.plan.config.arm.workspace.clear();
    robot.has(Fail, Calibration, &["no arm has a workspace", "[[arm.workspace]]"]);
    robot.machine.survey = |_| Ok(vec![camera(Some("77"), Some(5000))]);
    robot.has(Fail, Calibration, &[SERIAL, "77", calibrate, "--new-camera"]);
    robot.tree.write("var/lib/pippin/calibration.json", "{");
    robot.has(Fail, Calibration, &["calibration.json", "earlier"]);
    robot.plan.config.arm.calibration = Some(robot.tree.path("gone.json"));
    robot.has(Fail, Calibration, &["gone.json", calibrate]);
    robot.plan.config.arm.calibration = None;
    robot.plan.config_file = Some("my robot; rm.toml".into());
    let out = "--out /var/lib/pippin/calibration.json --config 'my robot; rm.toml'";
    robot.has(Fail, Calibration, &["only rehearse", calibrate, out]);
}

#[test]
fn a_disk_that_is_full_unreadable_or_closed_fails() {
    let mut robot = Robot::ready();
    robot.machine.free_bytes = |_| Ok(999_000_000);
    robot.has(Fail, Disk, &["only 999 MB"]);
    robot.machine.free_bytes = |_| Err(anyhow!("I/O error"));
    robot.has(Fail, Disk, &["I/O error"]);
    fs::set_permissions(robot.tree.path("dev/pippin-arm"), Permissions::from_mode(0o666)).unwrap();
    fs::set_permissions(robot.tree.path("var/lib/pippin"), Permissions::from_mode(0o755)).unwrap();
    robot.machine.user.uid += 1;
    robot.has(
        Fail,
        Disk,
        &["cannot write engines", "$ sudo install -d -o pippin", ".cache/pippin"],
    );
}

#[test]
fn recordings_need_a_folder_that_the_hardened_service_may_write_and_a_quota() {
    let mut robot = Robot::ready();
    robot.plan.record = Some(robot.tree.path("var/lib/pippin/run.mcap"));
    robot.has(Warn, Disk, &["record.quota_mb"]);
    robot.plan.config.record.quota_mb = Some(5000);
    robot.is_sound();
    robot.plan.record = Some(robot.tree.path("var/lib/pippin/new").join("run.mcap"));
    robot.has(Fail, Disk, &["cannot write recordings", "install -d"]);
    robot.plan.record = Some(robot.tree.path("mnt/ssd/run.mcap"));
    let drop_in = format!("[Service]\nReadWritePaths={}\n", robot.tree.path("mnt").display());
    for unit in ["pippin", "pippin-live"] {
        robot.has(Fail, Disk, &["hardening", "ReadWritePaths="]);
        robot.tree.write(&format!("etc/systemd/system/{unit}.service.d/override.conf"), &drop_in);
    }
    robot.is_sound();
}

/// With the camera and the port, and on the GPU.
fn with_daemon() -> (Robot, Claim) {
    let mut robot = Robot::ready();
    robot.plan.config.detect.backend = Backend::Auto;
    robot.machine.daemons = Ok(vec![daemon()]);
    robot.machine.survey = |_| panic!("the SDK was asked about a camera that is in use");
    robot.lock_port();
    robot.plug_in("2-1", "5000");
    let claim = Claim::take(&robot.machine.root.join("sys"), SERIAL).unwrap();
    (robot, claim)
}

#[test]
fn beside_a_healthy_daemon_the_robot_is_ready_and_neither_port_nor_camera_is_touched() {
    let (mut robot, _claim) = with_daemon();
    robot.is_sound();
    robot.plug_in("2-1", "480");
    robot.has(Fail, Usb, &["USB 2"]);
    robot.plug_in("2-1", "5000");
    robot.plug_in("2-2", "5000");
    robot.has(Fail, Camera, &["several cameras"]);
    robot.plan.serial = Some(SERIAL.into());
    robot.is_sound();
    assert!(robot.heard.is_empty());
}

#[test]
fn a_daemon_that_is_not_well_or_has_no_controller_is_reported_in_its_own_words() {
    let (mut robot, _claim) = with_daemon();
    robot.machine.daemons = Ok(vec![Report { stalled: true, ..daemon() }]);
    robot.has(Fail, Daemon, &["812 is stalled", "$ journalctl"]);
    let troubles = [(Trouble::Blind, "it is too dark".into())].into();
    robot.machine.daemons = Ok(vec![Report { troubles, ..daemon() }]);
    robot.has(Fail, Daemon, &["it is too dark"]);
    robot.machine.daemons = Ok(vec![Report { outlook: None, ..daemon() }]);
    robot.has(Fail, Controller, &["has not heard it"]);
    robot.machine.daemons = Ok(vec![daemon(), Report { pid: 9, backend: None, ..daemon() }]);
    robot.has(Fail, Daemon, &["9 is still starting"]);
    let on_cpu = Report { pid: 9, backend: Some(Backend::Builtin), ..daemon() };
    robot.machine.daemons = Ok(vec![daemon(), on_cpu]);
    robot.has(Warn, Daemon, &["not on the GPU"]);

    let troubles = [(Trouble::NoController, "it fell silent".into())].into();
    robot.machine.daemons = Ok(vec![Report { troubles, ..daemon() }]);
    let findings = robot.examine();
    let controller = findings.iter().find(|finding| finding.check == Controller).unwrap();
    assert_eq!((controller.state, &controller.found[..]), (Fail, "it fell silent"));

    let mut robot = Robot::ready();
    robot.machine.daemons = Err(anyhow!("it does not answer"));
    robot.has(Fail, Daemon, &["it does not answer"]);
}

#[test]
fn the_services_command_is_the_one_in_its_unit() {
    let robot = Robot::ready();
    let shipped = include_str!("../../../cross/deb/service.conf");
    robot.tree.write(
        "a.conf",
        format!("{shipped}\n PIPPIN_OPTIONS = \"--record 'a b.mcap' \\\n--loop\"\n"),
    );
    let arguments = Settings::read(&robot.tree.path("a.conf")).unwrap().arguments().unwrap();
    let unit = include_str!("../../../cross/deb/pippin.service");
    let command = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/bin/pippin "));
    let command = command.unwrap().replace("${PIPPIN_SOURCE}", "realsense");
    let command = command.replace("${PIPPIN_PORT}", "/dev/pippin-arm");
    let fixed = command.strip_suffix(" --shadow $PIPPIN_OPTIONS").unwrap().split(' ');
    assert_eq!(arguments, fixed.chain(["--record", "a b.mcap", "--loop"]).collect::<Vec<_>>());
}

//! Each kernel against its CPU twin.

use std::ffi::OsStr;
use std::rc::Rc;

use image::Luma;
use nalgebra::Rotation3;
use pippin::backend::parity::{OnFrame, on_points};
use pippin::cache::{Build, Cache};
use pippin::camera::*;
use pippin::fruit::Detection;
use pippin::gpu::{self, Gpu, Kernels};
use pippin::infer::{Models, Runtime};
use pippin::perceive::{CpuEyes, Cutter, Eyes, HeatMap, Pixels};
use pippin::size::{Cloud, CpuSolver, GpuSolver, Search, Sizer, Sizing, Solver};
use pippin::source::{Extent, Source};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg32;

use crate::bench::public_data;

fn kernels() -> Rc<Kernels> {
    Kernels::load(&Gpu::open().unwrap(), &Cache::open(Build::IfNeeded).unwrap()).unwrap()
}

fn noise(rng: &mut Pcg32) -> Vec3 {
    Vec3::from_fn(|_, _| rng.random_range(-1.0..1.0))
}

/// The front of a fruit, with noise and with some readings from elsewhere.
fn skin(count: usize, rng: &mut Pcg32) -> Vec<Vec3> {
    let (centre, strays) = (Vec3::z() * 1.3 + 0.5 * noise(rng), rng.random_range(0.0..0.4));
    let point = |_| {
        let out = noise(rng).normalize();
        let error_m = if rng.random_bool(strays) { 0.1 } else { 0.001 };
        centre + 0.04 * Vec3::new(out.x, out.y, -out.z.abs()) + error_m * noise(rng)
    };
    (0..count).map(point).collect()
}

fn random_frame(encoding: Encoding, (width, height): (u32, u32), rng: &mut Pcg32) -> Frame {
    let length = width * height * if encoding == Encoding::Yuyv { 2 } else { 3 };
    let bytes = (0..length).map(|_| rng.random()).collect();
    let colour = Colour::new(encoding, (width, height), bytes).unwrap();
    Frame {
        name: String::new(),
        origin: Origin::Simulation,
        timing: Timing::Still,
        colour,
        depth: None,
    }
}

/// Readings from 0.2 to 3 m, and holes.
fn random_depth((width, height): (u32, u32), colour: (u32, u32), rng: &mut Pcg32) -> Depth {
    let mut reading = |_, _| Luma([rng.random_range(200..3000) * u16::from(rng.random_bool(0.8))]);
    Depth {
        image: DepthImage::from_fn(width, height, &mut reading),
        metres_per_unit: 0.001,
        intrinsics: Intrinsics::centred(colour.0, colour.1, 0.7 * colour.0 as f32),
        sensor: ((width, height) != colour).then(|| DepthSensor {
            intrinsics: Intrinsics::centred(width, height, 0.5 * width as f32),
            rotation: Rotation3::new(0.02 * noise(rng)).into(),
            translation_m: Vec3::new(-0.059, 0.0, 0.0) + 0.002 * noise(rng),
        }),
    }
}

#[test]
#[ignore = "needs NVRTC: run scripts/test"]
fn every_kernel_compiles_for_an_orin() {
    let cubin = gpu::compile("sm_87").unwrap();
    let kernels =
        ["align", "crops", "keep", "longest", "peaks", "percentiles", "ransac", "shrink", "to_rgb"];
    for section in kernels.map(|name| format!(".text.{name}\0")) {
        assert!(cubin.windows(section.len()).any(|bytes| bytes == section.as_bytes()), "{section}");
    }
    assert!(gpu::compile("sm_1").unwrap_err().to_string().contains("sm_1"));
}

#[test]
#[ignore = "needs a CUDA driver: run scripts/test"]
fn sets_that_are_tiny_degenerate_or_larger_than_a_block_agree() {
    let (solver, rng) = (&mut GpuSolver::new(kernels()), &mut Pcg32::seed_from_u64(1));
    let sizes = [0, 1, 2, 3, 4, 5, 255, 256, 257, 1024, 1025, 4096];
    let mut sets: Vec<_> = sizes.iter().map(|&count| skin(count, rng)).collect();
    let line: Vec<_> =
        (0..300).map(|i| Vec3::new(0.25, -0.5, 1.0) * (1.0 + i as f32 / 256.0)).collect();
    let wall: Vec<_> = (0..300).map(|_| (0.05 * noise(rng)).xy().push(1.5)).collect();
    sets.extend([line.clone(), wall.clone(), vec![Vec3::z(); 40]]);
    for sets in [&sets[..], &[], &sets[..1]] {
        on_points(solver, sets).unwrap();
    }

    let mut search = |retain: Option<&str>, points: &[Vec3]| {
        let retain = retain.map(|band| band.parse().unwrap());
        let all = Search { retain, longest: true, sphere: true };
        solver.search(all, &[Cloud { points, tolerance: 0.01 }]).unwrap()[0]
    };
    assert_eq!([search(None, &line).winner, search(None, &wall).winner], [None, None]);
    let triangle = [Vec3::zeros(), Vec3::x() * 3.0, Vec3::y() * 4.0];
    assert_eq!([search(None, &[]).longest, search(None, &triangle).longest], [None, Some(5.0)]);

    // A point at every metre of depth from 0 to 1000, shuffled.
    let rod: Vec<_> = (0..=1000).map(|i| Vec3::z() * (i * 17 % 1001) as f32).collect();
    for (retain, points, band, longest) in [
        ("30-70", &rod[..], [300.0, 700.0], Some(400.0)),
        ("0-100", &rod, [0.0, 1000.0], Some(1000.0)),
        ("49-51", &rod[..3], [17.0, 17.0], None),
    ] {
        let found = search(Some(retain), points);
        assert_eq!((found.band, found.longest), (Some(band), longest), "{retain}");
    }
}

#[test]
#[ignore = "needs a CUDA driver: run scripts/test"]
fn the_points_of_300_fruit_agree() {
    let rng = &mut Pcg32::seed_from_u64(2);
    let sets: Vec<_> = (0..300).map(|_| skin(rng.random_range(0..600), rng)).collect();
    on_points(&mut GpuSolver::new(kernels()), &sets).unwrap();
}

#[test]
#[ignore = "needs a CUDA driver: run scripts/test"]
fn conversion_and_resizing_agree_for_any_encoding_and_shape() {
    let (kernels, models, rng) =
        (kernels(), Models::shipped().unwrap(), &mut Pcg32::seed_from_u64(3));
    let pixels = &mut Pixels::new(kernels.clone());
    let encodings = [Encoding::Rgb, Encoding::Bgr, Encoding::Yuyv].into_iter().cycle();
    let sizes = [(1920, 1080), (424, 240), (848, 480), (720, 1280), (1, 1), (3000, 2), (640, 368)];
    for (size, encoding) in sizes.into_iter().zip(encodings) {
        let frame = random_frame(encoding, size, rng);
        let input = HeatMap::over(models.detector.spec, size).input;
        let mut on_frame = OnFrame::new(kernels.gpu(), pixels, &frame).unwrap();
        on_frame.shrink(input, &models.detector.normalisation).unwrap();
    }
}

#[test]
#[ignore = "needs a CUDA driver: run scripts/test"]
fn peaks_agree_with_ties_with_none_and_with_as_many_as_can_be() {
    let (kernels, rng) = (kernels(), &mut Pcg32::seed_from_u64(4));
    let frame = random_frame(Encoding::Rgb, (1, 1), rng);
    let pixels = &mut Pixels::new(kernels.clone());
    let mut on_frame = OnFrame::new(kernels.gpu(), pixels, &frame).unwrap();
    let map = HeatMap::over(Models::shipped().unwrap().detector.spec, (1280, 720));
    let ties: Vec<_> = (0..map.values()).map(|_| rng.random_range(-3..3) as f32).collect();
    let lattice =
        |cell: usize| f32::from(cell.is_multiple_of(2) && (cell / map.columns).is_multiple_of(2));
    let fullest: Vec<_> = (0..map.values()).map(lattice).collect();
    assert_eq!(map.peaks(&fullest, 0.0).len(), map.rows * map.columns / 4);
    for (cells, min_score) in [(&ties, 0.3), (&ties, 0.0), (&ties, 1.0), (&fullest, 0.0)] {
        on_frame.peaks(&map, cells, min_score).unwrap();
    }
}

#[test]
#[ignore = "needs a CUDA driver: run scripts/test"]
fn the_crops_of_300_fruit_agree_at_any_scale_across_the_edges_and_with_any_depth() {
    let (kernels, rng) = (kernels(), &mut Pcg32::seed_from_u64(5));
    let (cutter, size) = (Cutter::new(&Models::shipped().unwrap().segmenter), (640, 480));
    let pixels = &mut Pixels::new(kernels.clone());
    // The first turns back within the depth sensor's view.
    let lenses = [
        Distortion::ModifiedBrownConrady([0.3, -0.35, -0.002, 0.001, -0.02]),
        Distortion::BrownConrady([0.5, -2.7, 0.0007, -0.0003, 1.6, 0.38, -2.5, 1.52]),
    ];
    let pinholes = [Distortion::None; 2];
    for (count, depth, [colour_lens, depth_lens]) in [
        (300, Some((424, 240)), pinholes),
        (30, Some(size), pinholes),
        (3, None, pinholes),
        (1, Some((848, 480)), pinholes),
        (0, None, pinholes),
        (40, Some((424, 240)), lenses),
        (40, Some((424, 240)), [lenses[1], lenses[0]]),
    ] {
        let mut frame = random_frame(Encoding::Rgb, size, rng);
        frame.depth = depth.map(|depth| random_depth(depth, size, rng));
        if let Some(Depth { intrinsics, sensor: Some(sensor), .. }) = &mut frame.depth {
            (intrinsics.distortion, sensor.intrinsics.distortion) = (colour_lens, depth_lens);
        }
        let somewhere = |_| {
            let centre = Pixel::new(rng.random_range(-10.0..650.0), rng.random_range(-10.0..490.0));
            let width = rng.random_range(0.0..6.5_f32).exp();
            let size = Pixel::new(width, width * rng.random_range(0.4..1.6));
            Detection { bounds: Rect::around(centre, size), score: 1.0 }
        };
        let boxes: Vec<_> = (0..count).map(somewhere).collect();
        OnFrame::new(kernels.gpu(), pixels, &frame).unwrap().crops(&cutter, &boxes).unwrap();
    }
}

/// Every kernel on the frames of `source` and on the fruit that the real networks find in them.
fn agree_on(source: &OsStr, frames: u64) {
    let (kernels, models) = (kernels(), Models::shipped().unwrap());
    let mut eyes = CpuEyes::new(&Runtime::Builtin, &models).unwrap();
    let (pixels, solver) =
        (&mut Pixels::new(kernels.clone()), &mut GpuSolver::new(kernels.clone()));
    for frame in Source::open(
        source,
        Extent { frames: Some(frames), ..Extent::default() },
        &Default::default(),
    )
    .unwrap()
    .frames
    {
        let frame = frame.unwrap();
        let boxes = eyes.detect(&frame, 0.3).unwrap();
        let input = HeatMap::over(models.detector.spec, frame.colour.dimensions()).input;
        let mut on_frame = OnFrame::new(kernels.gpu(), pixels, &frame).unwrap();
        on_frame.shrink(input, &models.detector.normalisation).unwrap();
        on_frame.crops(&Cutter::new(&models.segmenter), &boxes).unwrap();

        let crops = eyes.segment(&frame, &boxes).unwrap();
        for &sizer in <Sizer as clap::ValueEnum>::value_variants() {
            let sizing = Sizing { sizer, ..Sizing::default() };
            let expected =
                sizing.sight(&frame, &crops, Default::default(), &mut CpuSolver).unwrap();
            assert!(expected.iter().filter(|sighting| sighting.size.is_ok()).count() >= 3);
            assert_eq!(
                sizing.sight(&frame, &crops, Default::default(), solver).unwrap(),
                expected,
                "{sizer:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver: run scripts/test"]
fn every_sizer_gives_the_same_bits_on_simulated_fruit() {
    agree_on("sim:6".as_ref(), 2);
}

#[test]
#[ignore = "needs the public data: run scripts/accuracy"]
fn every_sizer_gives_the_same_bits_on_the_fruit_of_the_public_data() {
    agree_on(public_data().join("lab").as_ref(), 6);
    agree_on(public_data().join("orchard").as_ref(), 6);
}

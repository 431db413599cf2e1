//! One frame on the GPU, and the kernels that read it.

use std::rc::Rc;

use anyhow::{Result, ensure};

use super::jobs;
use crate::camera::{Depth, Encoding, Frame};
use crate::fruit::Crop;
use crate::gpu::{Buffer, Kernels, THREADS};
use crate::infer::Normalisation;
use crate::perceive::detect::{HeatMap, Peak, logit};
use crate::perceive::segment::{Cutter, prompt_reach};
use crate::perceive::{align, patch, shrink};

pub struct Pixels {
    kernels: Rc<Kernels>,
    /// Of the uploaded frame: its colour's, and its depth's if it has any.
    dimensions: ((u32, u32), Option<(u32, u32)>),
    raw: Buffer<u8>,
    rgb: Buffer<u8>,
    depth: Buffer<u16>,
    peaks: Buffer<Peak>,
    windows: Buffer<jobs::Window>,
    colour_patches: Buffer<[u8; 3]>,
    depth_patches: Buffer<f32>,
}

fn dimensions(frame: &Frame) -> ((u32, u32), Option<(u32, u32)>) {
    (frame.colour.dimensions(), frame.depth.as_ref().map(|depth| depth.image.dimensions()))
}

impl Pixels {
    pub fn new(kernels: Rc<Kernels>) -> Self {
        let gpu = kernels.gpu();
        Self {
            dimensions: ((0, 0), None),
            raw: Buffer::new(gpu),
            rgb: Buffer::new(gpu),
            depth: Buffer::new(gpu),
            peaks: Buffer::new(gpu),
            windows: Buffer::new(gpu),
            colour_patches: Buffer::new(gpu),
            depth_patches: Buffer::new(gpu),
            kernels,
        }
    }

    /// Queues the frame's one copy, and its conversion to RGB.
    pub fn upload(&mut self, frame: &Frame) -> Result<()> {
        self.dimensions = ((0, 0), None); // until all of it is on its way
        let ((width, height), (encoding, bytes)) = (frame.colour.dimensions(), frame.colour.raw());
        if encoding == Encoding::Rgb {
            self.rgb.upload(bytes)?;
        } else {
            let pixels = width * height;
            self.raw.upload(bytes)?;
            self.rgb.resize(3 * pixels as usize)?;
            let (raw, rgb) = (self.raw.address(), self.rgb.address());
            let job =
                jobs::ToRgb { raw, rgb, pixels, is_yuyv: (encoding == Encoding::Yuyv).into() };
            // SAFETY: a `Colour` holds all of its pixels, and `rgb` has room for them.
            unsafe { self.kernels.launch("to_rgb", [blocks(pixels as usize), 1], job)? };
        }
        self.depth.upload(frame.depth.as_ref().map_or(&[], |depth| &depth.image))?;
        self.dimensions = dimensions(frame);
        Ok(())
    }

    /// The frame as the other kernels see it.
    pub fn rgb(&mut self) -> Result<&[u8]> {
        self.rgb.read()
    }

    /// Queues the detector's three input planes into `planes`.
    pub fn shrink(
        &self,
        size: [u32; 2],
        normalisation: &Normalisation,
        planes: &Buffer<f32>,
    ) -> Result<()> {
        let (from, pixels) = (self.picture(), (size[0] * size[1]) as usize);
        let job = jobs::Shrink {
            from,
            planes: planes.address_of(3 * pixels),
            size,
            levels: normalisation.levels(),
            flat: shrink::flat_half_width(from.size[0], size[0]) as f32,
            padding: 0,
        };
        // SAFETY: the kernel reads within the picture, and `address_of` checked the planes' room.
        unsafe { self.kernels.launch("shrink", [blocks(pixels), 1], job) }
    }

    /// In the order of their cells.
    pub fn peaks(
        &mut self,
        map: &HeatMap,
        cells: &Buffer<f32>,
        min_score: f32,
    ) -> Result<Vec<Peak>> {
        self.peaks.resize(1 + map.rows.div_ceil(2) * map.columns.div_ceil(2))?;
        let job = jobs::Peaks {
            cells: cells.address_of(map.values()),
            found: self.peaks.address(),
            columns: map.columns as i32,
            rows: map.rows as i32,
            min_logit: logit(min_score),
            padding: 0,
        };
        // SAFETY: no two peaks are neighbours, so there is room for them all behind their count.
        unsafe { self.kernels.launch("peaks", [1, 1], job)? };
        let found = self.peaks.read()?;
        let mut peaks: Vec<Peak> =
            found[1..].iter().take(found[0].cell as usize).copied().collect();
        peaks.sort_unstable_by_key(|peak| peak.cell);
        Ok(peaks)
    }

    /// Queues the segmenter's input for `crops` into `planes`, and their patches for `deliver`.
    pub fn cut(
        &mut self,
        frame: &Frame,
        cutter: &Cutter,
        crops: &[Crop],
        planes: &Buffer<f32>,
    ) -> Result<()> {
        ensure!(dimensions(frame) == self.dimensions, "another frame is on the GPU");
        let (count, cells, depth) = (crops.len(), cutter.side * cutter.side, frame.depth.as_ref());
        let unaligned = depth.and_then(|depth| Some((depth, depth.sensor?)));
        self.windows.upload_with(count, |windows| {
            windows.iter_mut().zip(crops).for_each(|(to, crop)| *to = window(crop, depth));
        })?;
        self.colour_patches.resize(count * cells)?;
        self.depth_patches.resize(count * cells)?;

        let is_aligned = unaligned.is_none() && self.dimensions.1 == Some(self.dimensions.0);
        let job = jobs::Crops {
            from: self.picture(),
            depth: if is_aligned { self.depth.address() } else { 0 },
            windows: self.windows.address(),
            colour: self.colour_patches.address(),
            depth_m: self.depth_patches.address(),
            planes: planes.address_of(cutter.input_shape(count).iter().product()),
            levels: cutter.normalisation.levels(),
            side: cutter.side as u32,
            metres_per_unit: depth.map_or(0.0, |depth| depth.metres_per_unit),
        };
        // SAFETY: the kernel reads within the picture, which aligned depth matches in size, and
        // each output has room for every crop.
        unsafe { self.kernels.launch("crops", [blocks(cells), count], job)? };

        if let Some((depth, mut sensor)) = unaligned {
            sensor.intrinsics.width = depth.image.width(); // the kernel's length of a row
            let job = jobs::Align {
                depth: self.depth.address(),
                windows: job.windows,
                depth_m: job.depth_m,
                sensor: sensor.intrinsics.into(),
                colour: depth.intrinsics.into(),
                rotation_rows: sensor.rotation.transpose().into(),
                translation_m: sensor.translation_m.into(),
                side: job.side,
                metres_per_unit: job.metres_per_unit,
            };
            // SAFETY: each region lies within the depth image, and cells are clamped to the patch.
            unsafe { self.kernels.launch("align", [count, 1], job)? };
        }
        self.colour_patches.request()?;
        self.depth_patches.request()
    }

    /// Gives the crops that were last cut their colour and depth.
    pub fn deliver(&mut self, crops: &mut [Crop]) -> Result<()> {
        let (colour, depth_m) = (self.colour_patches.receive()?, self.depth_patches.receive()?);
        for (index, crop) in crops.iter_mut().enumerate() {
            let cells = crop.window.side * crop.window.side;
            crop.colour = colour[index * cells..][..cells].into();
            crop.depth_m = depth_m[index * cells..][..cells].into();
        }
        Ok(())
    }

    fn picture(&self) -> jobs::Picture {
        jobs::Picture { rgb: self.rgb.address(), size: self.dimensions.0.into() }
    }
}

fn window(crop: &Crop, depth: Option<&Depth>) -> jobs::Window {
    let region = |depth: &Depth| Some(align::region(depth, &depth.sensor?, &crop.window));
    jobs::Window {
        corner: crop.window.corner.into(),
        cell_px: crop.window.cell_px,
        reach: prompt_reach(crop).into(),
        samples: patch::samples(&crop.window) as u32,
        region: depth.and_then(region).unwrap_or_default(),
    }
}

fn blocks(threads: usize) -> usize {
    threads.div_ceil(THREADS)
}

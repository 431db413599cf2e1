//! The types of shim.cpp, field for field.

use std::ffi::{c_char, c_void};

use anyhow::{Result, bail};

pub type Shape = [i64; 4];
pub type Handle = *mut c_void;

/// Null, or what TensorRT could not do.
#[repr(transparent)]
#[must_use]
pub struct Failure(*const c_char);

impl Failure {
    pub fn check(self) -> Result<()> {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: the shim returns string literals.
        let what = unsafe { std::ffi::CStr::from_ptr(self.0) }.to_string_lossy();
        bail!("TensorRT cannot {what}")
    }
}

/// One of TensorRT's entry points, which only the shim calls.
pub type Entry = unsafe extern "C" fn();

#[repr(C)]
pub struct Host {
    pub create_builder: Entry,
    pub create_runtime: Entry,
    pub create_parser: Entry,
    pub log: unsafe extern "C" fn(severity: i32, message: *const c_char),
}

#[repr(C)]
pub struct Order {
    pub onnx: *const u8,
    pub onnx_size: usize,
    pub shapes: [Shape; 3],
    pub client: *const c_void,
    pub progress: unsafe extern "C" fn(client: *const c_void, phase: *const c_char),
    pub deliver: unsafe extern "C" fn(client: *const c_void, plan: *const u8, size: usize),
}

#[repr(C)]
pub struct Shim {
    /// Of the headers that it was built with.
    pub major: i32,
    pub library: *const c_char,
    pub parser_library: *const c_char,
    pub build: unsafe extern "C" fn(&Host, &Order) -> Failure,
    pub load: unsafe extern "C" fn(&Host, *const u8, usize, &mut Handle, &mut i32) -> Failure,
    pub create_context: unsafe extern "C" fn(Handle, &Shape, &mut Handle) -> Failure,
    pub output_shape: unsafe extern "C" fn(Handle, i32, &mut [i64; 8], &mut i32) -> Failure,
    pub enqueue: unsafe extern "C" fn(Handle, *const u64, i32, *mut c_void) -> Failure,
    pub drop_context: unsafe extern "C" fn(Handle),
    pub drop_engine: unsafe extern "C" fn(Handle),
}

/// `None` in a build that had no TensorRT headers.
pub fn linked() -> Option<&'static Shim> {
    #[cfg(tensorrt)]
    {
        unsafe extern "C" {
            safe fn pippin_tensorrt_shim() -> &'static Shim;
        }
        Some(pippin_tensorrt_shim())
    }
    #[cfg(not(tensorrt))]
    None
}

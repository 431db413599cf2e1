//! Compiles the unchanged kernels for the CPU and, given its headers, TensorRT's classes.

const KERNELS: &str = "../../src/gpu/kernels";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(tensorrt)");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed={KERNELS}");
    println!("cargo::rerun-if-env-changed=TENSORRT_INCLUDE_DIR");
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").include(KERNELS).file("src/fibres.cpp");
    // CUDA lets floats be read as words, and is told not to fuse arithmetic.
    build.flag("-fno-strict-aliasing").flag("-ffp-contract=off");
    if let Some(headers) = std::env::var_os("TENSORRT_INCLUDE_DIR") {
        build.include("../../src/infer/tensorrt/include").flag("-isystem").flag(headers);
        build.file("src/classes.cpp");
        println!("cargo::rustc-cfg=tensorrt");
    }
    build.compile("stand_in");
}

fn main() -> std::process::ExitCode {
    pippin::cli::main()
}

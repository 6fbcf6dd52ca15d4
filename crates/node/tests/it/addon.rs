/// napi catches a panic only in an `async` method. `cargo xtask coexistence` has one of each kind
/// panic in the real hosts.
#[test]
fn every_export_that_is_not_async_catches_its_panics() {
    let lines: Vec<_> = include_str!("../../src/addon.rs").lines().map(str::trim).collect();
    let exports: Vec<_> = lines.windows(2).filter(|it| it[1].starts_with("pub fn ")).collect();
    assert!(exports.len() > 10);
    for export in exports {
        assert!(export[0].contains("catch_unwind"), "{}", export[1]);
    }
}

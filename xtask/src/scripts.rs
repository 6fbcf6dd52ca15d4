//! Lints all that is not Rust. The plugins' types are checked when they are packed.

use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::tools;

const PACKAGES: [&str; 6] = [
    "oxlint@1.100.0",
    "typescript@7.1.2",
    "@types/node@22.19.1",
    tools::PI,
    tools::OPENAI,
    tools::PI_AI,
];

pub(crate) fn lint() -> Result<()> {
    let (shell, npm) = (tools::shell()?, tools::npm_install("lint", &PACKAGES)?);
    shell.set_var("PATH", tools::node_path()?);
    let tracked = |patterns: &[&str]| {
        let listed = cmd!(shell, "git ls-files {patterns...}").read()?;
        anyhow::Ok(Vec::from_iter(listed.lines().map(str::to_owned)))
    };
    let (bin, scripts) = (npm.join("node_modules/.bin"), tracked(&["*.mjs", "*.ts", "*.tsx"])?);
    cmd!(shell, "{bin}/oxlint --deny-warnings {scripts...}").quiet().run()?;
    let [ruff, shellcheck, actionlint] =
        ["ruff", "shellcheck", "actionlint"].map(|it| tools::conda(it, it));
    let (ruff, shellcheck, actionlint, python) =
        (ruff?, shellcheck?, actionlint?, tracked(&["*.py"])?);
    cmd!(shell, "{ruff}/ruff check --no-cache {python...}").run()?;
    cmd!(shell, "{shellcheck}/shellcheck .ci/run").run()?;
    cmd!(shell, "{actionlint}/actionlint").run()?;

    // The benchmarks' scripts are checked beside the packages that they import.
    let typed = tracked(&["xtask/peers/*.mjs", "crates/*/benches/*.mjs"])?;
    typed.iter().try_for_each(|script| shell.copy_file(script, &npm))?;
    let copies = typed.iter().filter_map(|script| Path::new(script).file_name());
    let flags = "--noEmit --strict --allowJs --checkJs --skipLibCheck --module nodenext --target esnext --types node";
    shell.change_dir(&npm);
    Ok(cmd!(shell, "{bin}/tsc").args(flags.split(' ')).args(copies).run()?)
}

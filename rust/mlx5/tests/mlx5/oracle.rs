// SPDX-License-Identifier: GPL-2.0

//! Builds a program from `oracle/` and from `mlx5_ib`'s own code, which is cut out of the kernel
//! source in `$KSRC` each time.

use std::{env, fs, path::Path, process::Command};

const MLX5_IB: &str = "drivers/infiniband/hw/mlx5";

/// Returns the first definition of `name` in `source`, which is in the kernel's coding style.
/// `name` is a macro, a function, an enumeration's first member, or the first line of a block.
fn definition(source: &str, name: &str) -> String {
    let lines: Vec<_> = source.lines().collect();
    let from = |start: usize, last: &dyn Fn(&str) -> bool| {
        let end = start + lines[start..].iter().position(|line| last(line))?;
        Some(lines[start..=end].join("\n") + "\n")
    };
    let starting_at = |(at, line): (usize, &&str)| {
        let mut words = line.split(|c: char| c != '_' && !c.is_alphanumeric());
        let first_word = words.find(|word| !word.is_empty());
        let is_top_level = line.starts_with(char::is_alphabetic);
        let declares = |before| line.contains(&format!("{before}{name}("));
        if line.trim() == name {
            let closing = format!("{}}}", &line[..line.len() - name.len()]);
            from(at, &|line| line.starts_with(&closing))
        } else if first_word == Some("define") && words.next() == Some(name) {
            from(at, &|line| !line.ends_with('\\'))
        } else if first_word == Some(name) && at > 0 && lines[at - 1].starts_with("enum ") {
            from(at - 1, &|line| line == "};")
        } else if is_top_level && first_word == Some(name) {
            from(at - 1, &|line| line == "}")
        } else if is_top_level && (declares(" ") || declares("*")) {
            from(at, &|line| line == "}")
        } else {
            None
        }
    };
    let found = lines.iter().enumerate().find_map(starting_at);
    found.unwrap_or_else(|| panic!("the kernel source has no {name}"))
}

/// Writes the files that `oracle/extracts.txt` describes.
fn extract(kernel: &Path, folder: &Path) {
    let list = include_str!("oracle/extracts.txt");
    let (mut source, mut outputs) = (String::new(), Vec::new());
    for line in list.lines().filter(|line| !line.starts_with('#')) {
        match line.split_once(' ') {
            Some(("into", file)) => outputs.push((file, String::new())),
            Some(("from", file)) => {
                let path = kernel.join(file.replace("$mlx5_ib", MLX5_IB));
                source = fs::read_to_string(&path).unwrap_or_else(|e| panic!("{path:?}: {e}"));
            }
            _ if line.is_empty() => {}
            _ => outputs.last_mut().unwrap().1 += &definition(&source, line.trim()),
        }
    }
    for (file, text) in outputs {
        fs::write(folder.join(file), text).unwrap();
    }
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the program's answer to `calls`, a line for each.
pub(crate) fn run(calls: &str) -> String {
    let kernel = env::var_os("KSRC").expect("KSRC must name the kernel's source");
    let kernel = Path::new(&kernel);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mlx5-oracle");
    fs::create_dir_all(&folder).unwrap();
    extract(kernel, &folder);

    let (program, input) = (folder.join("oracle"), folder.join("calls"));
    output_of(
        Command::new("gcc")
            .args(["-std=gnu11", "-fno-strict-aliasing", "-fwrapv", "-o"])
            .arg(&program)
            .args(["-I".as_ref(), folder.as_os_str()])
            .args(["-I".as_ref(), kernel.join("tools/include").as_os_str()])
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mlx5/oracle/main.c")),
    );
    fs::write(&input, calls).unwrap();
    output_of(Command::new(program).stdin(fs::File::open(input).unwrap()))
}

//! Holds the source to its architecture: no import cycles, no imports against the layers, and no
//! knowledge of a file format or of a front end where it does not belong.
//!
//! The tests read the source as text. An import of a re-exported name counts as an import of the
//! file that defines it, so a `mod.rs` cannot hide a cycle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

/// The root file of each crate.
const CRATE_ROOTS: [&str; 8] = [
    "units/src/lib.rs",
    "core/src/lib.rs",
    "vm/src/lib.rs",
    "parser/src/lib.rs",
    "executor/src/lib.rs",
    "src/lib.rs",
    "src/cli/main.rs",
    "python/src/lib.rs",
];

/// The layers of the executor. Each may import only those before it.
const EXECUTOR_LAYERS: [&str; 9] = [
    "plan",
    "runtime",
    "io",
    "storage",
    "exec",
    "formats",
    "ops",
    "persist",
    "distributed",
];

/// The names from the root of a crate to a module or an item.
type ItemPath = Vec<String>;

/// One source file.
struct Module {
    file: PathBuf,
    /// The text before its unit tests, without lines of comment.
    code: String,
    /// The paths in its private `use` lines and its expressions.
    imports: Vec<ItemPath>,
    /// The paths in its `pub use` lines.
    re_exports: Vec<ItemPath>,
}

/// The modules of a crate, by their paths.
type Crate = BTreeMap<ItemPath, Module>;

fn read_crate(root: &str) -> Crate {
    let mut modules = Crate::new();
    read_module(Path::new(root), Vec::new(), &mut modules);
    modules
}

fn read_module(file: &Path, path: ItemPath, modules: &mut Crate) {
    let text = fs::read_to_string(file).unwrap();
    let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines: Vec<&str> = before_tests
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let code = lines.join("\n");
    let tokens = tokenize(&code);
    let mut imports = Vec::new();
    let mut re_exports = Vec::new();
    let mut at = 0;
    while at + 2 < tokens.len() {
        match (tokens[at], tokens[at + 1], tokens[at + 2]) {
            ("mod", name, ";") if name != "tests" => {
                let child = [path.clone(), vec![name.to_string()]].concat();
                read_module(&child_file(file, name), child, modules);
                at += 3;
            }
            ("use", _, _) => {
                let is_public = at > 0 && matches!(tokens[at - 1], "pub" | ")");
                let list = if is_public {
                    &mut re_exports
                } else {
                    &mut imports
                };
                at += 1;
                read_use_tree(&tokens, &mut at, Vec::new(), list);
            }
            ("crate" | "super", ":", ":") => {
                read_use_tree(&tokens, &mut at, Vec::new(), &mut imports)
            }
            _ => at += 1,
        }
    }
    let module = Module {
        file: file.to_owned(),
        code,
        imports,
        re_exports,
    };
    modules.insert(path, module);
}

fn child_file(parent: &Path, name: &str) -> PathBuf {
    let folder = match parent.file_stem().unwrap().to_str().unwrap() {
        "lib" | "main" | "mod" => parent.parent().unwrap().to_owned(),
        _ => parent.with_extension(""),
    };
    let flat = folder.join(format!("{name}.rs"));
    if flat.exists() {
        flat
    } else {
        folder.join(name).join("mod.rs")
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphanumeric() || c == '_')
}

/// Splits code into words and single marks.
fn tokenize(code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        let word_length = rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        let (token, after) = rest.split_at(word_length.max(first.len_utf8()));
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

/// Reads `a::{b, c::d}` as the paths `a::b` and `a::c::d`.
fn read_use_tree(tokens: &[&str], at: &mut usize, mut prefix: ItemPath, paths: &mut Vec<ItemPath>) {
    while is_word(tokens[*at]) || tokens[*at] == "*" {
        prefix.push(tokens[*at].to_string());
        *at += 1;
        if !tokens[*at..].starts_with(&[":", ":"]) {
            if tokens.get(*at) == Some(&"as") {
                *at += 2;
            }
            paths.push(prefix);
            return;
        }
        *at += 2;
    }
    if tokens[*at] != "{" {
        paths.push(prefix);
        return;
    }
    *at += 1;
    while tokens[*at] != "}" {
        read_use_tree(tokens, at, prefix.clone(), paths);
        if tokens[*at] == "," {
            *at += 1;
        }
    }
    *at += 1;
}

/// The module that defines what `import` names in the module `from`, unless another crate does.
fn defining_module(modules: &Crate, from: &ItemPath, import: &[String]) -> Option<ItemPath> {
    let mut current = from.clone();
    for (position, name) in import.iter().enumerate() {
        let child = [current.clone(), vec![name.clone()]].concat();
        match name.as_str() {
            "crate" => current.clear(),
            "super" => current.truncate(current.len().saturating_sub(1)),
            "self" => {}
            _ if modules.contains_key(&child) => current = child,
            _ if position == 0 => return None,
            _ => {
                let mut re_exports = modules[&current].re_exports.iter();
                return match re_exports.find(|path| path.last() == Some(name) && name != "*") {
                    Some(path) => defining_module(modules, &current, path),
                    None => Some(current),
                };
            }
        }
    }
    Some(current)
}

/// For each module, the other modules of its crate that it uses.
fn import_graph(modules: &Crate) -> BTreeMap<ItemPath, BTreeSet<ItemPath>> {
    let mut graph = BTreeMap::new();
    for (path, module) in modules {
        let used = module
            .imports
            .iter()
            .filter_map(|import| defining_module(modules, path, import));
        graph.insert(path.clone(), used.filter(|other| other != path).collect());
    }
    graph
}

/// The shortest chain of imports that leads from `start` back to it.
fn cycle_through(
    graph: &BTreeMap<ItemPath, BTreeSet<ItemPath>>,
    start: &ItemPath,
) -> Option<Vec<ItemPath>> {
    let mut chains = std::collections::VecDeque::from([vec![start.clone()]]);
    let mut seen = BTreeSet::new();
    while let Some(chain) = chains.pop_front() {
        for next in &graph[chain.last().unwrap()] {
            if next == start {
                return Some(chain);
            }
            if seen.insert(next) {
                chains.push_back([chain.clone(), vec![next.clone()]].concat());
            }
        }
    }
    None
}

fn assert_none(findings: &[String]) {
    assert!(findings.is_empty(), "\n{}", findings.join("\n"));
}

#[test]
fn the_reader_of_imports_sees_through_re_exports() {
    let modules = read_crate("executor/src/lib.rs");
    let graph = import_graph(&modules);
    let path = |text: &str| text.split("::").map(String::from).collect::<ItemPath>();
    assert!(graph[&path("exec::run")].contains(&path("runtime::context")));
}

#[test]
fn no_modules_import_each_other() {
    let mut findings = Vec::new();
    for root in CRATE_ROOTS {
        let graph = import_graph(&read_crate(root));
        for start in graph.keys() {
            if let Some(cycle) = cycle_through(&graph, start) {
                let names: Vec<String> = cycle.iter().map(|path| path.join("::")).collect();
                findings.push(format!("{root}: {} and back", names.join(" -> ")));
            }
        }
    }
    assert_none(&findings);
}

#[test]
fn executor_layers_import_only_those_above_them() {
    let layer = |path: &ItemPath| {
        let name = path.first()?;
        let position = EXECUTOR_LAYERS.iter().position(|layer| layer == name);
        Some(position.unwrap_or_else(|| panic!("{name} is in no layer")))
    };
    let mut findings = Vec::new();
    for (path, used) in import_graph(&read_crate("executor/src/lib.rs")) {
        for other in used.iter().filter(|other| layer(other) > layer(&path)) {
            findings.push(format!("{} imports {}", path.join("::"), other.join("::")));
        }
    }
    assert_none(&findings);
}

#[test]
fn every_source_file_is_a_module() {
    let mut files = BTreeSet::new();
    let mut folders = Vec::new();
    for root in CRATE_ROOTS {
        files.extend(read_crate(root).into_values().map(|module| module.file));
        folders.push(Path::new(root).parent().unwrap().to_owned());
    }
    let mut findings = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let is_rust = path.extension().is_some_and(|extension| extension == "rs");
            if path.is_dir() {
                folders.push(path);
            } else if is_rust && !files.contains(&path) && !path.ends_with("tests.rs") {
                findings.push(format!("{} is never compiled", path.display()));
            }
        }
    }
    assert_none(&findings);
}

#[test]
fn only_the_formats_name_a_format() {
    let mut findings = Vec::new();
    for (path, module) in read_crate("executor/src/lib.rs") {
        if path.first().is_some_and(|layer| layer == "formats") {
            continue;
        }
        for line in module.code.lines() {
            let lowercase = line.to_lowercase();
            if lowercase.contains("csv") || lowercase.contains("parquet") {
                findings.push(format!("{}: {}", module.file.display(), line.trim()));
            }
        }
    }
    assert_none(&findings);
}

#[test]
fn only_the_command_line_names_a_flag() {
    let names_a_flag = |line: &str| {
        line.split("--")
            .skip(1)
            .any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase() || c == '{'))
    };
    let mut findings = Vec::new();
    for root in CRATE_ROOTS
        .into_iter()
        .filter(|root| !root.starts_with("src/cli"))
    {
        for module in read_crate(root).values() {
            // A `Dialect` prints as flags, and receipts of version 1 store that text.
            if module.file.ends_with("dialect/flag.rs") {
                continue;
            }
            for line in module.code.lines().filter(|line| names_a_flag(line)) {
                findings.push(format!("{}: {}", module.file.display(), line.trim()));
            }
        }
    }
    assert_none(&findings);
}

//! Holds the source to its architecture: no import cycles, no imports against the layers, and no
//! knowledge of a file format or of a front end where it does not belong.
//!
//! The tests read the source as text. An import of a re-exported name counts as an import of the
//! file that defines it, so a `mod.rs` cannot hide a cycle. So does a call of a method that another
//! file adds to a type. No type may be erased to get past them.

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
    "src/main.rs",
    "python/src/lib.rs",
];

/// The layers of the executor. Each may import only those before it.
const EXECUTOR_LAYERS: [&str; 11] = [
    "plan",
    "runtime",
    "io",
    "storage",
    "exec",
    "formats",
    "ops",
    "planner",
    "jobs",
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
    /// The paths in its `pub use` lines, each after the name that it has here.
    re_exports: Vec<(String, ItemPath)>,
}

impl Module {
    fn defines(&self, name: &str) -> bool {
        let keywords = ["struct", "enum", "trait", "type", "fn", "const", "static"];
        tokenize(&self.code)
            .windows(2)
            .any(|pair| keywords.contains(&pair[0]) && pair[1] == name)
    }

    /// Each type of another file to which it adds a method, with the name of that method.
    fn added_methods<'a>(&'a self) -> Vec<(String, String)> {
        let mut methods = Vec::new();
        for block in self.code.split("\nimpl").skip(1) {
            let block = tokenize(block.split("\n}").next().unwrap());
            let head = block.split(|token| *token == "{").next().unwrap();
            // A trait must be imported, which shows. Generic parameters come before the type.
            let mut depth = 0;
            let mut previous = "";
            let is_type = |token: &&'a str| {
                depth += i32::from(*token == "<") - i32::from(*token == ">" && previous != "-");
                previous = token;
                depth == 0 && is_word(token)
            };
            let name = head.iter().copied().find(is_type).unwrap();
            if !head.contains(&"for") && !self.defines(name) {
                let functions = block.windows(2).filter(|pair| pair[0] == "fn");
                methods.extend(functions.map(|pair| (name.into(), pair[1].into())));
            }
        }
        methods
    }

    fn calls(&self, type_name: &str, method: &str) -> bool {
        let is_call = |mark| self.code.contains(&format!("{mark}{method}("));
        (is_call(".") || is_call("::"))
            && !self.defines(method)
            && tokenize(&self.code).contains(&type_name)
    }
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
        imports: imports.into_iter().map(|(_, path)| path).collect(),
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

/// Reads `a::{b, c::d as e}` as the paths `a::b` and `a::c::d`, named `b` and `e`.
fn read_use_tree(
    tokens: &[&str],
    at: &mut usize,
    mut prefix: ItemPath,
    paths: &mut Vec<(String, ItemPath)>,
) {
    while is_word(tokens[*at]) || tokens[*at] == "*" {
        prefix.push(tokens[*at].to_string());
        *at += 1;
        if !tokens[*at..].starts_with(&[":", ":"]) {
            if tokens.get(*at) == Some(&"as") {
                *at += 2;
            }
            paths.push((tokens[*at - 1].into(), prefix));
            return;
        }
        *at += 2;
    }
    if tokens[*at] != "{" {
        paths.push((String::new(), prefix));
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
                for (own_name, path) in &modules[&current].re_exports {
                    let origin = || defining_module(modules, &current, path);
                    if own_name == "*" {
                        let origin = origin().filter(|origin| modules[origin].defines(name));
                        if origin.is_some() {
                            return origin;
                        }
                    } else if own_name == name {
                        return origin();
                    }
                }
                return Some(current);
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

/// The same, with the modules that have methods which it calls on the types of others.
fn call_graph(modules: &Crate) -> BTreeMap<ItemPath, BTreeSet<ItemPath>> {
    let mut graph = import_graph(modules);
    for (path, module) in modules {
        for (type_name, method) in module.added_methods() {
            for (caller, own) in modules {
                if caller != path && own.calls(&type_name, &method) {
                    graph.get_mut(caller).unwrap().insert(path.clone());
                }
            }
        }
    }
    graph
}

/// Each use or re-export of a module by one in an earlier layer.
fn against_layers(modules: &Crate, layers: &[&str]) -> Vec<String> {
    let layer = |path: &ItemPath| {
        let name = path.first()?;
        let position = layers.iter().position(|layer| layer == name);
        Some(position.unwrap_or_else(|| panic!("{name} is in no layer")))
    };
    let mut findings = Vec::new();
    for (path, mut used) in call_graph(modules) {
        let re_exports = modules[&path].re_exports.iter();
        used.extend(re_exports.filter_map(|(_, own)| defining_module(modules, &path, own)));
        for other in used.iter().filter(|other| layer(other) > layer(&path)) {
            findings.push(format!("{} uses {}", path.join("::"), other.join("::")));
        }
    }
    findings
}

/// Each file that hides a type behind `Any`. The causes of errors are found by `downcast`, as
/// `std::error::Error` intends, and do not count.
fn erased_types(modules: &Crate) -> Vec<String> {
    let erases = |module: &&Module| {
        ["dyn Any", "any::Any", "any::{", "TypeId"]
            .iter()
            .any(|text| module.code.contains(text))
    };
    let files = modules.values().filter(erases);
    files
        .map(|module| module.file.display().to_string())
        .collect()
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
fn no_trick_hides_a_use_against_the_layers() {
    let findings = |low: &str, middle: &str, high: &str| {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("lib", "mod low; mod middle; mod high;"),
            ("low", low),
            ("middle", middle),
            ("high", high),
        ];
        for (name, code) in files {
            fs::write(
                folder.path().join(format!("{name}.rs")),
                format!("\n{code}\n\nfn end() {{}}"),
            )
            .unwrap();
        }
        let modules = read_crate(folder.path().join("lib.rs").to_str().unwrap());
        let mut findings = against_layers(&modules, &["low", "middle", "high"]);
        findings.extend(erased_types(&modules).iter().map(|_| "erased".to_string()));
        findings
    };
    let high = "pub struct High;";
    assert!(findings("pub struct Low;", "use crate::low::Low;", high).is_empty());
    for (re_export, import) in [("High", "High"), ("High as Other", "Other"), ("*", "High")] {
        let low = format!("pub use crate::high::{re_export};");
        let middle = format!("use crate::low::{import};");
        assert_eq!(
            findings(&low, &middle, high),
            ["low uses high", "middle uses high"]
        );
    }
    let calls = "pub struct Low;\nfn work(low: Low) { low.run() }";
    let adds = "use crate::low::Low;\nimpl Low {\n    pub fn run(self) {}\n}";
    assert_eq!(findings(calls, "", adds), ["low uses high"]);
    assert_eq!(
        findings("pub struct Low(Box<dyn Any>);", "", high),
        ["erased"]
    );
}

#[test]
fn no_type_is_erased() {
    let mut files: Vec<_> = CRATE_ROOTS
        .into_iter()
        .flat_map(|root| erased_types(&read_crate(root)))
        .collect();
    // A field carries what its file format knows of it, from that format's reader to its writer.
    files.retain(|file| Path::new(file) != Path::new("core/src/schema.rs"));
    assert_none(&files);
}

#[test]
fn no_modules_import_each_other() {
    let mut findings = Vec::new();
    for root in CRATE_ROOTS {
        let modules = read_crate(root);
        // The public types have their methods in several files by topic, and those may call each other.
        let graph = if root.starts_with("executor") {
            call_graph(&modules)
        } else {
            import_graph(&modules)
        };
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
    assert_none(&against_layers(
        &read_crate("executor/src/lib.rs"),
        &EXECUTOR_LAYERS,
    ));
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
        for line in module
            .code
            .lines()
            .filter(|line| !line.starts_with("#[cfg(feature"))
        {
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
    for root in CRATE_ROOTS {
        for module in read_crate(root).values() {
            // A `Dialect` prints as flags, and receipts of version 1 store that text.
            if module.file.starts_with("src/cli") || module.file.ends_with("dialect/flag.rs") {
                continue;
            }
            for line in module.code.lines().filter(|line| names_a_flag(line)) {
                findings.push(format!("{}: {}", module.file.display(), line.trim()));
            }
        }
    }
    assert_none(&findings);
}

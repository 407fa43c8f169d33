/// Whether this mutant is the one that `TAMIS_MUTANT` names. `run.py` adds this function to the VM.
///
/// If no mutant is named, the number of each one that is reached goes to the file that
/// `TAMIS_MUTANTS_REACHED` names.
pub fn is_mutant(number: usize) -> bool {
    use std::{
        env,
        fs::File,
        io::Write,
        sync::{LazyLock, Once},
    };

    static CHOSEN: LazyLock<Option<usize>> = LazyLock::new(|| {
        // A property test would otherwise spend a long time shrinking its failure.
        std::panic::set_hook(Box::new(|_| std::process::exit(101)));
        env::var("TAMIS_MUTANT").ok()?.parse().ok()
    });
    static REACHED: [Once; 4096] = [const { Once::new() }; 4096];

    if let Some(chosen) = *CHOSEN {
        return chosen == number;
    }
    REACHED[number].call_once(|| {
        let path = env::var("TAMIS_MUTANTS_REACHED").unwrap();
        let mut log = File::options().append(true).open(path).unwrap();
        log.write_all(format!("{number}\n").as_bytes()).unwrap();
    });
    false
}

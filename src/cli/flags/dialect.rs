//! The flags of the CSV dialect. There is one for each row of the parser's table of settings, so a
//! new setting needs no change here.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use tamis::Dialect;
use tamis_parser::dialect::{Flag, kind};

use crate::cli::values::parse_character;

const HEADING: &str = "CSV dialect (guessed, unless --strict; --SWITCH=false overrides a guess)";

/// The settings of the dialect that were typed.
pub struct DialectFlags(pub Dialect);

/// A kind of value that a flag of the dialect takes.
trait FlagValue: Clone + Send + Sync + 'static {
    /// Tells `arg` how to parse such a value.
    fn configure(arg: Arg) -> Arg;

    /// The value of the flag with this ID, if it was typed.
    fn read(matches: &ArgMatches, id: &str) -> Option<Self> {
        matches.get_one::<Self>(id).cloned()
    }
}

impl FlagValue for kind::Switch {
    /// A switch stands alone, or is followed by `=true` or `=false`.
    fn configure(arg: Arg) -> Arg {
        arg.value_parser(value_parser!(bool))
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .hide_possible_values(true)
    }
}

impl FlagValue for kind::Character {
    fn configure(arg: Arg) -> Arg {
        arg.value_parser(parse_character).allow_hyphen_values(true)
    }
}

impl FlagValue for kind::Count {
    fn configure(arg: Arg) -> Arg {
        arg.value_parser(value_parser!(u64))
            .allow_hyphen_values(true)
    }
}

impl FlagValue for kind::Text {
    fn configure(arg: Arg) -> Arg {
        arg.allow_hyphen_values(true)
    }
}

impl FlagValue for kind::Words {
    /// The flag is repeated for each word.
    fn configure(arg: Arg) -> Arg {
        arg.action(ArgAction::Append).allow_hyphen_values(true)
    }

    fn read(matches: &ArgMatches, id: &str) -> Option<Self> {
        Some(matches.get_many::<String>(id)?.cloned().collect())
    }
}

impl FlagValue for kind::Formats {
    fn configure(arg: Arg) -> Arg {
        kind::Words::configure(arg)
    }

    fn read(matches: &ArgMatches, id: &str) -> Option<Self> {
        let mut formats = Self::default();
        for entry in kind::Words::read(matches, id)? {
            formats.add(entry);
        }
        Some(formats)
    }
}

/// Gives a dialect the value of a setting. The builder takes formats one at a time.
macro_rules! set {
    ($dialect:ident.$name:ident($value:ident as Formats)) => {
        $value.entries().iter().fold($dialect, Dialect::$name)
    };
    ($dialect:ident.$name:ident($value:ident as $kind:ident)) => {
        $dialect.$name($value)
    };
}

fn argument<V: FlagValue>(id: &'static str, flag: Flag) -> Arg {
    let arg = Arg::new(id)
        .action(ArgAction::Set)
        .long(flag.long)
        .short(flag.short)
        .value_name(flag.value_name)
        .help(flag.help)
        .hide_short_help(!flag.is_common);
    V::configure(arg)
}

/// Whether the delimiter was given as the word that stands for runs of spaces.
fn is_whitespace_typed(matches: &ArgMatches) -> bool {
    let mut typed = matches.get_raw("delimiter").into_iter().flatten();
    typed.any(|text| text == "whitespace")
}

macro_rules! define_flags {
    ($($(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;)*) => {
        fn add_flags(command: Command) -> Command {
            command$(.arg(argument::<kind::$kind>(stringify!($name), $flag)))*
        }

        fn read_flags(matches: &ArgMatches, mut dialect: Dialect) -> Dialect {
            $(
                if let Some(value) = <kind::$kind>::read(matches, stringify!($name)) {
                    dialect = set!(dialect.$name(value as $kind));
                }
            )*
            if is_whitespace_typed(matches) {
                dialect = dialect.whitespace(true);
            }
            dialect
        }
    };
}

tamis_parser::dialect_settings!(define_flags);

impl Args for DialectFlags {
    fn augment_args(command: Command) -> Command {
        add_flags(command.next_help_heading(HEADING))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for DialectFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(read_flags(matches, Dialect::new())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = read_flags(matches, self.0.clone());
        Ok(())
    }
}

//! The settings that the user or the sniffer has given, before they are checked.

use serde::{Deserialize, Serialize};

use super::{
    flag::{Flag, ToArguments},
    table::kind,
};

macro_rules! define_dialect {
    ($($(#[$doc:meta])* $name:ident: $kind:ident = $flag:expr;)*) => {
        /// How a file departs from strict CSV. A setting that is `None` is as in the strict
        /// dialect, or is left to the sniffer.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Dialect {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $name: Option<kind::$kind>,
            )*
        }

        impl Dialect {
            /// These settings, and those of `other` wherever these are not set.
            pub fn or(&self, other: &Self) -> Self {
                Self {
                    $($name: self.$name.clone().or_else(|| other.$name.clone()),)*
                }
            }

            /// Only those of these settings that `other` does not set.
            pub fn beyond(&self, other: &Self) -> Self {
                Self {
                    $($name: self.$name.clone().filter(|_| other.$name.is_none()),)*
                }
            }

            /// Only those of these settings that `other` has too, with the same value.
            pub fn shared_with(&self, other: &Self) -> Self {
                Self {
                    $($name: self.$name.clone().filter(|_| self.$name == other.$name),)*
                }
            }

            /// The command-line flags that give these settings, quoted for a shell.
            pub fn flags(&self) -> String {
                let mut arguments = Vec::new();
                $(
                    if let Some(value) = &self.$name {
                        value.push_arguments(&$flag, &mut arguments);
                    }
                )*
                arguments.join(" ")
            }
        }

        /// The flag of the setting that has this key in a recipe.
        pub fn flag_of(key: &str) -> Option<Flag> {
            match key {
                $(stringify!($name) => Some($flag),)*
                _ => None,
            }
        }
    };
}

crate::dialect_settings!(define_dialect);

impl Dialect {
    /// The [`flags`](Self::flags), and then those that declare some columns.
    pub fn flags_with_types(&self, fields: &[String]) -> String {
        let mut arguments = vec![self.flags()];
        for field in fields {
            field.push_arguments(&Flag::new("type"), &mut arguments);
        }
        arguments.join(" ").trim_start().into()
    }
}

/// Whether a switch is set, and is on.
pub fn on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

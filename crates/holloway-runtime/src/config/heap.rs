//! The settings of the heap.

use holloway_gc::Settings;

use super::{Config, ConfigError, Setting};

impl Config {
    /// Applies a list in the form of `HOLLOWAY_GC`, such as `nursery=1M, limit=64M`.
    ///
    /// # Errors
    /// If it has an unknown key or a bad value. The message lists the valid ones.
    pub fn with_gc(self, settings: &str) -> Result<Config, ConfigError> {
        self.with_each(settings, |config, text| {
            let setting = Setting::new(text);
            match setting.key {
                "nursery" => Ok(config.nursery(setting.size()?)),
                "limit" => match setting.size()? {
                    0 => Err(setting.bad("a size above 0")),
                    limit => Ok(config.heap_limit(limit)),
                },
                "stress" => Ok(config.stress(setting.count()?)),
                _ => Err(ConfigError(format!(
                    "unknown setting `{}`; the settings are nursery=SIZE, limit=SIZE, stress=N",
                    text.escape_debug()
                ))),
            }
        })
    }

    /// The bytes that are allocated between two minor collections. With 0, no object ever moves.
    ///
    /// Unless this is set, it varies from 4 to 16 MiB with how many objects survive.
    pub fn nursery(self, nursery: usize) -> Config {
        Config { heap: Settings { nursery, nursery_adapts: false, ..self.heap }, ..self }
    }

    /// The most bytes that the live objects of one thread may take.
    pub fn heap_limit(self, limit: usize) -> Config {
        Config { heap: Settings { limit, ..self.heap }, ..self }
    }

    /// Asks for a collection every so many allocations, and poisons what is freed. 0 turns that off.
    pub fn stress(self, stress: u32) -> Config {
        Config { heap: Settings { stress, ..self.heap }, ..self }
    }

    #[doc(hidden)]
    pub fn heap_settings(&self) -> Settings {
        self.heap
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_read() {
        let config = Config::default().with_gc(" Nursery = 0,, LIMIT=2 MiB,stress=50").unwrap();
        assert_eq!(
            config.heap,
            Settings { nursery: 0, nursery_adapts: false, limit: 2 << 20, stress: 50 }
        );
    }

    #[test]
    fn errors_name_the_setting_and_what_is_valid() {
        for (setting, expected) in [
            ("off", "unknown setting `off`; the settings are nursery=SIZE, limit=SIZE, stress=N"),
            ("nursery", "bad setting `nursery`: `nursery` takes a size"),
            ("nursery=-1", "bad setting `nursery=-1`: `nursery` takes a size"),
            ("limit=0", "bad setting `limit=0`: `limit` takes a size above 0"),
            ("stress=0", "bad setting `stress=0`: `stress` takes a whole number"),
        ] {
            let error = Config::default().with_gc(setting).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}

//! Generates a kernel's code after the build, and keeps notes about it in the cache.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cache::{Cache, Key};
use crate::protocol::{self, Job, Product, Request};
use crate::{Error, Generated, Intermediate, KernelInfo, Options, Specialisation, Target, locate};

/// The source of further code for one program and target.
pub struct Generator {
    intermediate: Intermediate,
    target: Target,
    /// Of the compiler that made `intermediate`.
    identity: locate::Identity,
}

impl Generator {
    pub fn new(intermediate: Intermediate, target: Target) -> Result<Self, Error> {
        Ok(Self {
            intermediate,
            target,
            identity: locate::compiler()?.identity,
        })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Makes an image with one version of one kernel.
    pub fn generate(
        &self,
        kernel: &KernelInfo,
        wanted: &Specialisation,
    ) -> Result<Generated, Error> {
        let request = || {
            protocol::encode(&Request {
                job: Job::Generate {
                    intermediate: self.intermediate.bitcode.clone(),
                    kernel: Box::new(kernel.clone()),
                    specialisation: wanted.clone(),
                },
                options: Options::default(),
                target: self.target.clone(),
            })
        };
        let (key, name) = (self.key("code", kernel, wanted), &kernel.name);
        let product = crate::load_or_ask(&key, format_args!("generate {name}"), request)?;
        Ok(product.into_code())
    }

    /// What [`Self::generate`] would give, if that needs no compiler.
    pub fn cached(&self, kernel: &KernelInfo, wanted: &Specialisation) -> Option<Generated> {
        let (key, name) = (self.key("code", kernel, wanted), &kernel.name);
        crate::load(&key, &format_args!("generate {name}")).map(Product::into_code)
    }

    /// Keeps a note about a kernel for later runs, if there is a cache.
    pub fn remember(&self, kernel: &KernelInfo, topic: &impl Serialize, note: &impl Serialize) {
        if let Some(cache) = Cache::from_environment() {
            cache.store(&self.key("note", kernel, topic), &protocol::encode(note));
        }
    }

    /// What [`Self::remember`] was last given for this topic, if the cache still has it.
    pub fn recall<Note: DeserializeOwned>(
        &self,
        kernel: &KernelInfo,
        topic: &impl Serialize,
    ) -> Option<Note> {
        let bytes = Cache::from_environment()?.load(&self.key("note", kernel, topic))?;
        protocol::decode(&bytes).ok()
    }

    fn key(&self, kind: &str, kernel: &KernelInfo, detail: &impl Serialize) -> Key {
        let name = (kind, self.intermediate.digest, &self.target, kernel, detail);
        Key::new(&self.identity, &protocol::encode(&name))
    }
}

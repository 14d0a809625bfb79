//! The changes that an application passes to `clUpdateMutableCommandsKHR`.

use std::ffi::c_void;

use opencl_sys::*;

use super::{Argument, Array, Handle, In, List, SizedBytes, UserPointer};
use crate::error::{Result, require};
use crate::objects::MutableCommand;

/// `num_configs`, `config_types` and `configs`.
pub(crate) struct DispatchConfigs {
    types: List<cl_command_buffer_update_type_khr>,
    configs: List<*const c_void>,
}

/// A `cl_mutable_dispatch_config_khr`. It must not outlive the call.
pub(crate) struct DispatchConfig {
    pub command: Handle<MutableCommand>,
    pub work_dim: cl_uint,
    /// Each with its index.
    pub arguments: Vec<(cl_uint, SizedBytes)>,
    pub svm_arguments: Vec<(cl_uint, UserPointer)>,
    /// Each with its `param_name`.
    pub execution_info: Vec<(cl_uint, SizedBytes)>,
    pub global_work_offset: Array<usize>,
    pub global_work_size: Array<usize>,
    pub local_work_size: Array<usize>,
}

impl DispatchConfigs {
    pub fn get(&self) -> Result<Vec<DispatchConfig>> {
        let pairs = self.types.get()?.iter().zip(self.configs.get()?);
        let read = |(index, (&kind, &config)): (usize, (&cl_uint, &*const c_void))| {
            require!(
                kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR,
                CL_INVALID_VALUE,
                "config_types[{index}] is {kind}, which is unknown"
            );
            // SAFETY: the type says what the pointer is to, by the promise made to `from_c`.
            unsafe {
                let raw = In::from_c("an element of configs", config.cast(), (), ());
                DispatchConfig::read(&raw.required()?)
            }
        };
        pairs.enumerate().map(read).collect()
    }
}

impl DispatchConfig {
    /// # Safety
    /// The struct's pointers are what the specification requires.
    unsafe fn read(raw: &cl_mutable_dispatch_config_khr) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let bytes =
                |name, size, value: *const c_void| SizedBytes::from_c(name, size, value.cast(), ());
            let argument = |it: &cl_mutable_dispatch_arg_khr| {
                (it.arg_index, bytes("arg_value", it.arg_size, it.arg_value))
            };
            let pointer = |it: &cl_mutable_dispatch_arg_khr| {
                (it.arg_index, UserPointer(it.arg_value.cast_mut()))
            };
            let info = |it: &cl_mutable_dispatch_exec_info_khr| {
                let value = bytes("param_value", it.param_value_size, it.param_value);
                (it.param_name, value)
            };
            let arguments = List::from_c("arg_list", raw.num_args, raw.arg_list, ());
            let pointers = List::from_c("arg_svm_list", raw.num_svm_args, raw.arg_svm_list, ());
            let infos = List::from_c("exec_info_list", raw.num_exec_infos, raw.exec_info_list, ());
            let sizes = |name, start| Array::from_c(name, start, (), ());
            Ok(Self {
                command: Handle::new("command", raw.command),
                work_dim: raw.work_dim,
                arguments: arguments.get()?.iter().map(argument).collect(),
                svm_arguments: pointers.get()?.iter().map(pointer).collect(),
                execution_info: infos.get()?.iter().map(info).collect(),
                global_work_offset: sizes("global_work_offset", raw.global_work_offset),
                global_work_size: sizes("global_work_size", raw.global_work_size),
                local_work_size: sizes("local_work_size", raw.local_work_size),
            })
        }
    }
}

impl Argument for DispatchConfigs {
    type First = cl_uint;
    type Second = *const cl_command_buffer_update_type_khr;
    type Third = *const *const c_void;

    unsafe fn from_c(
        _: &'static str,
        count: cl_uint,
        types: Self::Second,
        configs: Self::Third,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                types: List::from_c("config_types", count, types, ()),
                configs: List::from_c("configs", count, configs, ()),
            }
        }
    }
}

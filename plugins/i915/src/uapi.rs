//! The part of the kernel's `i915_drm.h` that the plugin uses. The `drm` crate has none of it.

// Fields have the names of the header.
#![allow(non_snake_case)]

/// The argument of an ioctl.
pub(crate) trait Request {
    const NUMBER: u32;
}

const WRITES: u32 = 1;
const READS: u32 = 2;
const FIRST_DRIVER_COMMAND: u32 = 0x40;

const fn ioctl_number<T>(direction: u32, command: u32) -> u32 {
    direction << 30
        | (size_of::<T>() as u32) << 16
        | (b'd' as u32) << 8
        | (FIRST_DRIVER_COMMAND + command)
}

/// Declares the items beside their names in the header, against which a test checks them.
macro_rules! uapi {
    (
        constants { $($constant:ident: $constant_type:ty = $value:expr, $c_constant:ident;)* }
        $(struct $name:ident = $c_name:ident { $($field:ident: $ty:ty),* $(,)? })*
        ioctls { $($request:ty = ($direction:expr, $command:expr), $c_request:ident;)* }
    ) => {
        $(pub(crate) const $constant: $constant_type = $value;)*
        $(
            #[derive(Clone, Copy, Default)]
            #[repr(C)]
            pub(crate) struct $name { $(pub(crate) $field: $ty),* }
        )*
        $(impl Request for $request {
            const NUMBER: u32 = ioctl_number::<Self>($direction, $command);
        })*

        /// Pairs of a C expression and the value that it must have.
        #[cfg(test)]
        fn facts() -> Vec<(&'static str, u64)> {
            vec![
                $((stringify!($c_constant), $constant as u64),)*
                $((stringify!($c_request), <$request>::NUMBER.into()),)*
                $(
                    (stringify!(sizeof(struct $c_name)), size_of::<$name>() as u64),
                    $(
                        (stringify!(offsetof(struct $c_name, $field)), std::mem::offset_of!($name, $field) as u64),
                        (stringify!(sizeof(((struct $c_name *)0)->$field)), size_of::<$ty>() as u64),
                    )*
                )*
            ]
        }
    };
}

uapi! {
    constants {
        CHIPSET_ID: i32 = 4, I915_PARAM_CHIPSET_ID;
        HAS_LLC: i32 = 17, I915_PARAM_HAS_LLC;
        PPGTT_KIND: i32 = 18, I915_PARAM_HAS_ALIASING_PPGTT;
        HAS_SOFTPIN: i32 = 37, I915_PARAM_HAS_EXEC_SOFTPIN;
        MMAP_VERSION: i32 = 40, I915_PARAM_MMAP_GTT_VERSION;
        QUERY_TOPOLOGY: u64 = 1, DRM_I915_QUERY_TOPOLOGY_INFO;
        PPGTT_FULL: u32 = 2, I915_GEM_PPGTT_FULL;
        CONTEXT_GTT_SIZE: u64 = 3, I915_CONTEXT_PARAM_GTT_SIZE;
        CONTEXT_RECOVERABLE: u64 = 8, I915_CONTEXT_PARAM_RECOVERABLE;
        CONTEXT_PERSISTENCE: u64 = 11, I915_CONTEXT_PARAM_PERSISTENCE;
        MAP_WRITE_COMBINING: u64 = 1, I915_MMAP_OFFSET_WC;
        MAP_WRITE_BACK: u64 = 2, I915_MMAP_OFFSET_WB;
        OBJECT_MAY_BE_HIGH: u64 = 1 << 3, EXEC_OBJECT_SUPPORTS_48B_ADDRESS;
        OBJECT_IS_PINNED: u64 = 1 << 4, EXEC_OBJECT_PINNED;
        RENDER_ENGINE: u64 = 1, I915_EXEC_RENDER;
        DOMAIN_CPU: u32 = 1, I915_GEM_DOMAIN_CPU;
        DOMAIN_RENDER: u32 = 2, I915_GEM_DOMAIN_RENDER;
    }

    struct GetParameter = drm_i915_getparam { param: i32, value: u64 }
    struct Query = drm_i915_query { num_items: u32, flags: u32, items_ptr: u64 }
    struct QueryItem = drm_i915_query_item { query_id: u64, length: i32, flags: u32, data_ptr: u64 }
    struct WrapPages = drm_i915_gem_userptr { user_ptr: u64, user_size: u64, flags: u32, handle: u32 }
    struct SetDomain = drm_i915_gem_set_domain { handle: u32, read_domains: u32, write_domain: u32 }
    struct Create = drm_i915_gem_create { size: u64, handle: u32, pad: u32 }
    struct MapOffset = drm_i915_gem_mmap_offset {
        handle: u32, pad: u32, offset: u64, flags: u64, extensions: u64,
    }
    struct Wait = drm_i915_gem_wait { bo_handle: u32, flags: u32, timeout_ns: i64 }
    struct CreateContext = drm_i915_gem_context_create { ctx_id: u32, pad: u32 }
    struct DestroyContext = drm_i915_gem_context_destroy { ctx_id: u32, pad: u32 }
    struct GetContextParameter = drm_i915_gem_context_param {
        ctx_id: u32, size: u32, param: u64, value: u64,
    }
    struct SetContextParameter = drm_i915_gem_context_param {
        ctx_id: u32, size: u32, param: u64, value: u64,
    }
    struct ResetCounts = drm_i915_reset_stats {
        ctx_id: u32, flags: u32, reset_count: u32, batch_active: u32, batch_pending: u32, pad: u32,
    }
    struct Relocation = drm_i915_gem_relocation_entry {
        target_handle: u32, delta: u32, offset: u64, presumed_offset: u64,
        read_domains: u32, write_domain: u32,
    }
    struct ListedObject = drm_i915_gem_exec_object2 {
        handle: u32, relocation_count: u32, relocs_ptr: u64, alignment: u64, offset: u64,
        flags: u64, rsvd1: u64, rsvd2: u64,
    }
    struct Execute = drm_i915_gem_execbuffer2 {
        buffers_ptr: u64, buffer_count: u32, batch_start_offset: u32, batch_len: u32,
        DR1: u32, DR4: u32, num_cliprects: u32, cliprects_ptr: u64, flags: u64,
        rsvd1: u64, rsvd2: u64,
    }

    ioctls {
        GetParameter = (READS | WRITES, 0x06), DRM_IOCTL_I915_GETPARAM;
        Create = (READS | WRITES, 0x1b), DRM_IOCTL_I915_GEM_CREATE;
        SetDomain = (WRITES, 0x1f), DRM_IOCTL_I915_GEM_SET_DOMAIN;
        MapOffset = (READS | WRITES, 0x24), DRM_IOCTL_I915_GEM_MMAP_OFFSET;
        Execute = (WRITES, 0x29), DRM_IOCTL_I915_GEM_EXECBUFFER2;
        Wait = (READS | WRITES, 0x2c), DRM_IOCTL_I915_GEM_WAIT;
        CreateContext = (READS | WRITES, 0x2d), DRM_IOCTL_I915_GEM_CONTEXT_CREATE;
        DestroyContext = (WRITES, 0x2e), DRM_IOCTL_I915_GEM_CONTEXT_DESTROY;
        ResetCounts = (READS | WRITES, 0x32), DRM_IOCTL_I915_GET_RESET_STATS;
        WrapPages = (READS | WRITES, 0x33), DRM_IOCTL_I915_GEM_USERPTR;
        GetContextParameter = (READS | WRITES, 0x34), DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM;
        SetContextParameter = (READS | WRITES, 0x35), DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM;
        Query = (READS | WRITES, 0x39), DRM_IOCTL_I915_QUERY;
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    #[test]
    fn every_number_and_layout_is_that_of_libdrms_header() {
        let mut source = String::from("#include <stddef.h>\n#include <libdrm/i915_drm.h>\n");
        for (expression, value) in super::facts() {
            let expression = expression.replace('\n', " ");
            source += &format!("_Static_assert(({expression}) == {value}u, \"{expression}\");\n");
        }
        let mut compiler = Command::new("cc")
            .args(["-fsyntax-only", "-xc", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        compiler
            .stdin
            .take()
            .unwrap()
            .write_all(source.as_bytes())
            .unwrap();
        assert!(compiler.wait().unwrap().success());
    }
}

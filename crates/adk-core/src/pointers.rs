//! Lets a pointer to a model, a tool or another seam stand in for it.

/// Implements a trait, with the same methods, for any `Arc` and for a boxed trait object.
///
/// `Box<T>` is left alone, because a program may implement the trait for a box of its own type.
macro_rules! for_pointers {
    (impl<$inner:ident> $seam:ident: $($methods:tt)*) => {
        #[async_trait::async_trait]
        impl<$inner: $seam + ?Sized> $seam for std::sync::Arc<$inner> { $($methods)* }

        #[async_trait::async_trait]
        impl $seam for Box<dyn $seam> { $($methods)* }

        #[async_trait::async_trait]
        impl $seam for Box<dyn $seam + Send + Sync> { $($methods)* }
    };
}

pub(crate) use for_pointers;

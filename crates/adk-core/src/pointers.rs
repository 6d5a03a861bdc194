//! Lets a pointer to a model, a tool or another seam stand in for it.

/// Implements a trait for any `Arc` and for a boxed trait object, by passing on each call. It takes
/// the signatures of all the methods, the `async` ones last. Clippy reports one that is missing.
///
/// `Box<T>` is left alone, because a program may implement the trait for a box of its own type.
macro_rules! for_pointers {
    (impl<$inner:ident> $seam:ident: $($methods:tt)*) => {
        for_pointers!(@one [impl<$inner: $seam + ?Sized> $seam for std::sync::Arc<$inner>] $($methods)*);
        for_pointers!(@one [impl $seam for Box<dyn $seam>] $($methods)*);
        for_pointers!(@one [impl $seam for Box<dyn $seam + Send + Sync>] $($methods)*);
    };
    (
        @one [$($header:tt)*]
        $(fn $name:ident(&self $(, $arg:ident: $kind:ty)*) $(-> $output:ty)?;)*
        $(async fn $a_name:ident(&self $(, $a_arg:ident: $a_kind:ty)*) $(-> $a_output:ty)?;)*
    ) => {
        #[async_trait::async_trait]
        #[deny(clippy::missing_trait_methods)]
        $($header)* {
            $(fn $name(&self $(, $arg: $kind)*) $(-> $output)? {
                (**self).$name($($arg),*)
            })*
            $(async fn $a_name(&self $(, $a_arg: $a_kind)*) $(-> $a_output)? {
                (**self).$a_name($($a_arg),*).await
            })*
        }
    };
}

pub(crate) use for_pointers;

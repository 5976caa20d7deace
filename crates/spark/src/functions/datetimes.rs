pub(super) const FUNCTIONS: &[super::Scalar] = &[];

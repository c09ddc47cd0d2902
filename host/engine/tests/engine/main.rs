//! The engine through its public interface, a module for each subject.

mod driver;
mod places;

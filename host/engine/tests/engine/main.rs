//! The engine through its public interface, a module for each subject.

mod cache_markers;
mod driver;
mod endless;
mod moves;
mod pauses;
mod places;
mod random_clients;
mod reducer;

//! Whether `mpirun` or `srun` started this process as one of several.

use std::fmt;

/// A launcher's environment variable, and the number of ranks that it states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Launch {
    pub variable: &'static str,
    pub world_size: usize,
}

impl Launch {
    /// The launch that the environment describes, if it has several ranks.
    pub fn detect(get_variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let read_launch = |variable| Some(Self { variable, world_size: get_variable(variable)?.parse().ok()? });
        // `srun --pty` runs its shell in one task only.
        let is_interactive = get_variable("SLURM_PTY_PORT").is_some();
        // Open MPI's comes first, since its daemons run in a Slurm step. PMI_SIZE is MPICH's and Intel MPI's.
        // SLURM_NTASKS is not read: it describes the allocation, and is also set in a batch script.
        let launch = read_launch("OMPI_COMM_WORLD_SIZE")
            .or_else(|| read_launch("PMI_SIZE"))
            .or_else(|| if is_interactive { None } else { read_launch("SLURM_STEP_NUM_TASKS") });
        launch.filter(|launch| launch.world_size > 1)
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} says that this is one of {} ranks", self.variable, self.world_size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_several_launched_ranks_are_detected() {
        for (environment, expected) in [
            ("", None),
            ("OMPI_COMM_WORLD_SIZE=4", Some(4)),
            ("PMI_SIZE=3", Some(3)),
            ("SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=8", Some(8)),
            ("SLURM_NTASKS=8 SLURM_PROCID=0", None),
            ("SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1", None),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=40000", None),
            ("SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=40000 OMPI_COMM_WORLD_SIZE=2", Some(2)),
            ("SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_SIZE=1", None),
        ] {
            let get_variable = |name: &str| {
                environment.split(' ').find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            assert_eq!(Launch::detect(get_variable).map(|launch| launch.world_size), expected, "{environment}");
        }
    }
}

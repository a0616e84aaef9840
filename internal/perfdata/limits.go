package perfdata

// Limits on what is taken from a recording. docs/limits.md lists them.
const (
	maxEvents       = 1<<16 - 1
	maxIDs          = 1 << 23
	maxAttrSize     = 4096
	maxFeatureSize  = 256 << 20
	maxListLength   = 1 << 20 // entries in any one list of a feature
	maxPMUs         = 4096
	maxMemoryBlocks = 1 << 22  // in one node
	maxDirectory    = 64       // entries in our own list of features
	maxPipeHeader   = 64 << 20 // bytes searched for a pipe's events and features
	maxBlockSize    = 4 << 20  // bytes under one checksum
	maxZstdWindow   = 128 << 20

	// All compressed records together inflate to at most inflateAllowance + maxInflateRatio * their size.
	inflateAllowance = 64 << 20
	maxInflateRatio  = 4096

	maxListedDamage = 8 // places named in the warning; the rest are only counted
)

package cli

// missingCommands is empty, because Linux has them all.
const missingCommands = ""

// recordingCommands are those that need perf_event_open.
func recordingCommands() []builder {
	return []builder{
		{"profile", newProfileCommand},
		{"record", newRecordCommand},
		{"top", newTopCommand},
		{"stat", newStatCommand},
		{"compare", newCompareCommand},
		{"list", newListCommand},
		{"doctor", newDoctorCommand},
	}
}

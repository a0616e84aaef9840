package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/perfx/perfx/internal/doctor"
	"github.com/perfx/perfx/internal/view/checkup"
)

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine and user allow, and how to allow more",
		Long: `Say what this machine and user allow, what each gap costs, and the command that would close it.

It changes nothing. The status is 1 if you cannot profile even your own programs.`,
		Example: `  perfx doctor
  perfx doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := doctor.Examine()
			if err != nil {
				return err
			}
			if asJSON {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				err = encoder.Encode(report)
			} else {
				err = checkup.Print(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.CanProfile() {
				return exitStatus(statusFailure)
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&asJSON, "json", "j", false, "print JSON")
	return cmd
}

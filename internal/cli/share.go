package cli

import (
	"errors"
	"strconv"
	"strings"
)

// shareValue is an option that takes a percentage of a whole. It checks its own value, so the config's is checked too.
type shareValue float64

func (v *shareValue) String() string { return strconv.FormatFloat(float64(*v), 'g', -1, 64) }
func (*shareValue) Type() string     { return "float" }

func (v *shareValue) Set(text string) error {
	if percent, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64); err == nil && percent >= 0 && percent <= 100 {
		*v = shareValue(percent)
		return nil
	}
	return errors.New("give a number from 0 to 100")
}

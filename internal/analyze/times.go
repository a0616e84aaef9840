package analyze

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/perfx/perfx/internal/perfdata"
)

// TimeRange is the times from First to Last, both included, in nanoseconds.
type TimeRange struct{ First, Last uint64 }

// ErrNoSampleTimes reports a percentage of a recording that does not say how long it is.
var ErrNoSampleTimes = errors.New("a percentage needs the times of the first and last samples, which only a file with timed samples has; " +
	"save a stream to a file first, or give seconds, as script prints them")

// ParseTimes reads ranges of seconds such as "12.5,13 20,", or of the recording such as "10%/2,50%-75%".
func ParseTimes(text string, header *perfdata.Header) ([]TimeRange, error) {
	parts, parse := strings.Fields(text), parseSeconds
	if strings.Contains(text, "%") {
		if header.LastSample == 0 || header.LastSample < header.FirstSample {
			return nil, ErrNoSampleTimes
		}
		parts = strings.Fields(strings.ReplaceAll(text, ",", " "))
		parse = func(part string) (TimeRange, bool) { return parsePercent(part, header.FirstSample, header.LastSample) }
	}
	ranges := make([]TimeRange, len(parts))
	for i, part := range parts {
		var ok bool
		if ranges[i], ok = parse(part); !ok || ranges[i].First > ranges[i].Last {
			return nil, fmt.Errorf("%q is not a range of time: write START,END in seconds (either may be empty), "+
				"10%%-20%%, or 10%%/2 for the second tenth", part)
		}
	}
	return ranges, nil
}

func parseSeconds(text string) (TimeRange, bool) {
	r := TimeRange{Last: math.MaxUint64}
	first, last, _ := strings.Cut(text, ",")
	bound := func(seconds string, nanoseconds *uint64) bool {
		if seconds == "" {
			return true
		}
		duration, err := time.ParseDuration(seconds + "s") // exact, where a float would round
		*nanoseconds = uint64(duration)
		return err == nil && strings.Trim(seconds, "0123456789.") == ""
	}
	return r, bound(first, &r.First) && bound(last, &r.Last)
}

func parsePercent(text string, first, last uint64) (TimeRange, bool) {
	number := func(text string) float64 {
		value, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		if err != nil {
			return math.NaN()
		}
		return value
	}
	low, high := 0.0, number(text)
	if size, slice, found := strings.Cut(text, "/"); found {
		low, high = number(size)*(number(slice)-1), number(size)*number(slice)
	} else if from, to, found := strings.Cut(text, "-"); found {
		low, high = number(from), number(to)
	}
	if valid := 0 <= low && low < high && high <= 100; !valid {
		return TimeRange{}, false
	}
	at := func(percent float64) uint64 {
		if offset := math.Round(percent / 100 * float64(last-first)); offset < float64(last-first) {
			return first + uint64(offset)
		}
		return last
	}
	r := TimeRange{at(low), at(high)}
	if r.First < r.Last && r.Last < last {
		r.Last-- // so that neighbouring slices share no sample
	}
	return r, true
}

func inRanges(ranges []TimeRange, time uint64) bool {
	for _, r := range ranges {
		if r.First <= time && time <= r.Last {
			return true
		}
	}
	return len(ranges) == 0
}

package profile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/perfx/perfx/internal/timeline"
)

// Alignment says what a baseline calls the objects and functions of another profile, which may be of a rebuilt
// or renamed program.
type Alignment struct {
	// Objects has the baseline's name for each object that it knows by another.
	Objects map[string]string

	functions map[function]string
	comms     map[string]string
	rebuilt   map[string]bool // objects whose addresses mean something else in the baseline
	lines     map[string]formerLine
}

type function struct{ object, name string }

// inventory is the functions of the objects that have one name.
type inventory struct {
	samples map[string]uint64 // by function; zero for one that is only a caller
	builds  map[string]bool
	program string // the name that a thread running the object has
}

func (p *Profile) inventories(style Style) map[string]*inventory {
	return p.inventoriesBy(func(object *timeline.Object) string { return (&Place{Object: object}).ObjectName(style.ObjectPaths) })
}

func (p *Profile) inventoriesBy(nameOf func(*timeline.Object) string) map[string]*inventory {
	const commLength = 15
	counts := make([]uint64, len(p.Frames))
	for i := range p.Samples {
		counts[p.Stack(p.Samples[i].Stack)[0]] += p.Samples[i].Count
	}
	all, byID := map[string]*inventory{}, make([]*inventory, len(p.Timeline.Objects()))
	for id := range p.Places {
		place := &p.Places[id]
		if place.Object == nil {
			continue
		}
		if byID[place.Object.ID] == nil {
			name, short := nameOf(place.Object), place.Object.ShortName
			if all[name] == nil {
				all[name] = &inventory{map[string]uint64{}, map[string]bool{}, short[:min(len(short), commLength)]}
			}
			all[name].builds[place.Object.BuildID], byID[place.Object.ID] = true, all[name]
		}
		if place.Symbol.Name != "" {
			byID[place.Object.ID].samples[place.Symbol.Name] += counts[id]
		}
	}
	return all
}

// isRebuildOf reports whether two inventories are known to have no build in common.
func (v *inventory) isRebuildOf(other *inventory) bool {
	for build := range v.builds {
		if other.builds[build] {
			return false
		}
	}
	return !v.builds[""] && !other.builds[""]
}

// shareIn is the part of v's samples that is in functions that other has too.
func (v *inventory) shareIn(other *inventory) float64 {
	var shared, all uint64
	for name, count := range v.samples {
		// The linker puts these in every object.
		common := name == "_start" || name == "_init" || name == "_fini" || strings.HasSuffix(name, "@plt")
		if _, both := other.samples[name]; both && !common {
			shared += count
		}
		all += count
	}
	return float64(shared) / float64(max(all, 1))
}

// likeness is zero for unrelated objects, and is highest for the same build.
func (v *inventory) likeness(other *inventory) float64 {
	if !v.builds[""] && maps.Equal(v.builds, other.builds) {
		return 3
	}
	if forth, back := v.shareIn(other), other.shareIn(v); max(forth, back) >= 0.5 {
		return forth + back
	}
	return 0
}

// onlyIn returns the keys of one map that another lacks, in order.
func onlyIn[V any](these, others map[string]V) (names []string) {
	for name := range these {
		if _, both := others[name]; !both {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Align matches what each of two profiles has, and the other seems to lack.
func Align(baseline, other *Profile, style Style) *Alignment {
	a := &Alignment{Objects: map[string]string{}, functions: map[function]string{}, comms: map[string]string{}, rebuilt: map[string]bool{}}
	olds, news := baseline.inventories(style), other.inventories(style)
	a.matchObjects(olds, news)
	suffix := copySuffix()
	for name, now := range news {
		if before := olds[a.object(name)]; before != nil && now.isRebuildOf(before) {
			a.rebuilt[name] = true
			a.matchCopies(name, before, now, suffix)
		}
	}
	return a
}

// copySuffix matches the number that a compiler gives a copy of a function, and the hash that it adds to some names.
func copySuffix() *regexp.Regexp {
	return regexp.MustCompile(`( \[clone [^]]*\]|\.(constprop|isra|part|lto_priv|llvm|specialized|__uniq)\.\d+|::h[0-9a-f]{16})`)
}

// maxRenameCandidates bounds the objects of each profile, those with the most functions first, that are tried against each other.
const maxRenameCandidates = 256

func renameCandidates(these, others map[string]*inventory) []string {
	names := onlyIn(these, others)
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(these[b].samples), len(these[a].samples)) })
	return names[:min(len(names), maxRenameCandidates)]
}

func (a *Alignment) matchObjects(olds, news map[string]*inventory) {
	type pair struct {
		before, now string
		likeness    float64
	}
	var pairs []pair
	arrivals := renameCandidates(news, olds)
	for _, before := range renameCandidates(olds, news) {
		for _, now := range arrivals {
			if likeness := olds[before].likeness(news[now]); likeness > 0 {
				pairs = append(pairs, pair{before, now, likeness})
			}
		}
	}
	slices.SortStableFunc(pairs, func(x, y pair) int { return cmp.Compare(y.likeness, x.likeness) })
	taken := map[string]bool{}
	for _, p := range pairs {
		if !taken[p.before] && !taken[p.now] {
			taken[p.before], taken[p.now] = true, true
			a.Objects[p.now], a.comms[news[p.now].program] = p.before, olds[p.before].program
		}
	}
}

func (a *Alignment) matchCopies(object string, before, now *inventory, suffix *regexp.Regexp) {
	gone := map[string][]string{}
	for _, name := range onlyIn(before.samples, now.samples) {
		stem := suffix.ReplaceAllString(name, "")
		gone[stem] = append(gone[stem], name)
	}
	for _, name := range onlyIn(now.samples, before.samples) {
		if names := gone[suffix.ReplaceAllString(name, "")]; len(names) == 1 {
			a.functions[function{object, name}] = names[0]
		}
	}
}

func (a *Alignment) object(name string) string { return cmp.Or(a.Objects[name], name) }

func (a *Alignment) function(v *Value) string {
	return cmp.Or(a.functions[function{v.Scope, v.Text}], v.Text)
}

// Identity returns a value that is equal for what is the same thing in both profiles.
// The zero Alignment gives the identity of the baseline's own values.
func (a *Alignment) Identity(key *Key, v Value) Value {
	switch key.Name {
	case KeyComm:
		v.Text = cmp.Or(a.comms[v.Text], v.Text)
	case KeyObject:
		v.Text = a.object(v.Text)
	case KeySymbol:
		// Only the name outlives a rebuild, so all the code that has none counts as one function.
		return Value{Text: a.function(&v), Mode: v.Mode, Inlined: v.Inlined}
	case KeyLine:
		v.Text = cmp.Or(a.lines[v.Text].text, v.Text)
	case KeySymbolPlus:
		if v.Text == "" && a.rebuilt[v.Scope] {
			v.Scope += "\x00rebuilt"
		}
		v.Text, v.Scope = a.function(&v), a.object(v.Scope)
	}
	return v
}

// FunctionIdentity is Identity for a label of a CallTree: a command, or a function together with its object.
func (a *Alignment) FunctionIdentity(v Value) Value {
	if v.Scope == "" {
		return a.Identity(&Key{Name: KeyComm}, v)
	}
	identity := a.Identity(&Key{Name: KeySymbol}, v)
	identity.Scope = a.object(v.Scope)
	return identity
}

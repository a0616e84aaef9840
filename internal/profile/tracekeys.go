package profile

import "strings"

// TextEnd follows each of a sample's texts. No text that is safe to print has it.
const TextEnd = "\x00"

// textSet numbers the distinct things that tracepoints said, from one.
type textSet struct {
	texts   []string
	textIDs map[string]int32
}

// InternTexts returns the value of Trait.Texts for what each TraceKey shows of a sample.
func (s *textSet) InternTexts(texts []byte) int32 {
	id, known := s.textIDs[string(texts)]
	if !known {
		if s.textIDs == nil {
			s.textIDs = map[string]int32{}
		}
		s.texts = append(s.texts, string(texts))
		id = int32(len(s.texts))
		s.textIDs[s.texts[id-1]] = id
	}
	return id
}

// TraceKey returns a key whose value is the text at a place among each sample's texts.
func TraceKey(name, title string, place int) *Key {
	return &Key{Name: name, Title: title, Parts: TraceTexts, ofTrait: func(t traitView) (v Value) {
		rest := t.profile.texts[t.Texts-1]
		for range place + 1 {
			v.Text, rest, _ = strings.Cut(rest, TextEnd)
		}
		return v
	}}
}

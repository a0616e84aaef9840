package recorder

import (
	"errors"

	"github.com/perfx/perfx/internal/analyze"
	"github.com/perfx/perfx/internal/locate"
	"github.com/perfx/perfx/internal/perfdata"
	"github.com/perfx/perfx/internal/symbol"
)

// embedNames reads the finished file as a report would, and adds the names that it finds. The file is whole throughout.
// Written counts the bytes of other files against MaxSize.
func (o *Options) embedNames(out *output, writer *perfdata.Writer, written int64) error {
	if out.isPipe || o.Nameless || writer.Err() != nil || writer.Samples() == 0 {
		return nil
	}
	r, err := perfdata.OpenFile(out.file, out.path)
	if err != nil {
		return err
	}
	defer r.Close()
	files := o.Files
	files.CacheDir = o.Cache
	finder := locate.NewFinder(files, analyze.OriginOf(r.Header()))
	o.kernel.hurry()
	finder.ShareFiles(o.kernel.finder)
	defer finder.CloseFiles()
	// Where there are no files to unwind a dump with, its frames will not be asked for.
	session, err := analyze.NewSession(r, finder, analyze.Options{Stacks: true, LeaveDumps: true})
	if err != nil {
		return err
	}
	session.Resolver.Names = symbol.EmbeddedNames
	hits, err := session.Hits()
	if err != nil {
		return err
	}
	names, err := session.Resolver.Embed(hits)
	if err != nil {
		return err
	}
	const mostOverhead = 2048 // another directory of features, and padding
	if limit := o.MaxSize; limit > 0 && written+writer.Size()+int64(len(names))+mostOverhead > limit {
		return errors.New("--max-size leaves no room for them")
	}
	return out.explain(writer.AddNotes(perfdata.Note{Name: symbol.NamesNote, Value: names}))
}

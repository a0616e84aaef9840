package timeline

// Adopt copies an object of another timeline into one that stands for several recordings.
func (t *Timeline) Adopt(object *Object) *Object {
	adopted := *object
	adopted.ID = int32(len(t.objects))
	t.objects = append(t.objects, &adopted)
	return &adopted
}

// AdoptComm returns the id of a name from another timeline.
func (t *Timeline) AdoptComm(name string) CommID { return t.internComm(name) }

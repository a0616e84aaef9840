package timeline

import "strconv"

// CommID stands for a thread's name.
type CommID int32

// Unnamed is the name of a thread that no record has named.
const Unnamed CommID = 0

func (t *Timeline) internComm(name string) CommID {
	id, known := t.commIDs[name]
	if !known {
		id = CommID(len(t.comms))
		t.comms, t.commIDs[name] = append(t.comms, name), id
	}
	return id
}

// Comm returns a name as recorded. An unnamed thread is called ":TID".
func (t *Timeline) Comm(id CommID, tid int32) string {
	if id == Unnamed {
		return ":" + strconv.Itoa(int(tid))
	}
	return t.comms[id]
}

// FinalComm is Comm for use once every record is in: an unnamed thread takes the first name that it got later.
func (t *Timeline) FinalComm(id CommID, tid int32) string {
	if id == Unnamed {
		id = t.lateComms[tid]
	}
	return t.Comm(id, tid)
}

// LastComm returns the name that a thread has after the records applied so far.
func (t *Timeline) LastComm(tid int32) string { return t.Comm(t.threads[tid].latest().comm, tid) }

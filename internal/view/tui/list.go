package tui

// sideStep is how many columns one key press scrolls sideways.
const sideStep = 16

// list is a cursor among lines, and the part of them that is on the screen.
type list struct {
	count, cursor    int
	top, rowsInSight int
	left             int // columns scrolled sideways
}

func (l *list) moveTo(index int) { l.cursor = max(min(index, l.count-1), 0) }

// center moves the cursor, and scrolls to show what is around it.
func (l *list) center(index int) {
	if l.moveTo(index); index < l.top || index >= l.top+l.rowsInSight {
		l.top = max(l.cursor-l.rowsInSight/2, 0)
	}
}

// visible scrolls just enough to show the cursor, and draws the lines that are then on the screen.
func (l *list) visible(height int, draw func(index int) string) (lines []string) {
	l.rowsInSight = height
	l.moveTo(l.cursor)
	l.top = max(min(l.top, l.cursor, l.count-height), l.cursor-height+1, 0)
	for index := l.top; index < min(l.top+height, l.count); index++ {
		lines = append(lines, draw(index))
	}
	return lines
}

func (l *list) scroll(lines int) {
	l.top = max(l.top+lines, 0)
	l.moveTo(l.cursor + lines)
}

// pick moves the cursor to a line of the screen, and reports whether it was there already.
func (l *list) pick(y int) (again bool) {
	index := l.top + y
	if y < 0 || index >= l.count {
		return false
	}
	again, l.cursor = index == l.cursor, index
	return again
}

func (l *list) bindings() []binding {
	return []binding{
		{keys: "up", help: "go up", run: func() { l.moveTo(l.cursor - 1) }},
		{keys: "down", help: "go down", run: func() { l.moveTo(l.cursor + 1) }},
		{keys: "pgup", help: "go up a page", run: func() { l.scroll(-l.rowsInSight) }},
		{keys: "pgdown space", help: "go down a page", run: func() { l.scroll(l.rowsInSight) }},
		{keys: "home", help: "go to the first line", run: func() { l.moveTo(0) }},
		{keys: "end", help: "go to the last line", run: func() { l.moveTo(l.count) }},
		{keys: ">", help: "scroll long lines to the right", run: func() { l.left += sideStep }},
		{keys: "<", help: "scroll back to the left", run: func() { l.left = max(l.left-sideStep, 0) }},
	}
}

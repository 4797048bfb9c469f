package emit

import "tap-mysql/bookmarks"

// Bookmarks gives each feed's bookmark as it is now, by its name.
func (o *Output) Bookmarks() map[string]bookmarks.Bookmark {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := make(map[string]bookmarks.Bookmark, len(o.feeds))
	for _, f := range o.feeds {
		all[f.Spec.Name] = f.bookmark
	}
	return all
}

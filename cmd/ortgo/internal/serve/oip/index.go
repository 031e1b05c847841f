package oip

// Index is the answer of Triton's repository index.
type Index []IndexEntry

// IndexEntry is one version of a model.
type IndexEntry struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	State   string `json:"state"`
	Reason  string `json:"reason,omitempty"`
}

// ParseIndexRequest reads a RepositoryIndexRequest.
func ParseIndexRequest(message []byte) (repository string, onlyReady bool, err error) {
	const name, ready = 1, 2
	err = eachField(message, func(f field) (err error) {
		switch f.number {
		case name:
			repository, err = f.text()
		case ready:
			onlyReady = f.bits != 0
		}
		return err
	})
	return repository, onlyReady, err
}

// Proto returns a RepositoryIndexResponse.
func (index Index) Proto() (message []byte) {
	const models, name, version, state, reason = 1, 1, 2, 3, 4
	for _, e := range index {
		entry := appendField(appendField(nil, name, e.Name), version, e.Version)
		message = appendField(message, models, appendField(appendField(entry, state, e.State), reason, e.Reason))
	}
	return message
}

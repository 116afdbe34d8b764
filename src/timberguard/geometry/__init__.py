"""Where rows lie: scaling, neighbours, blended rows and shared leaves."""

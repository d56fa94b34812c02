from tokequiv.cli.main import main

raise SystemExit(main())

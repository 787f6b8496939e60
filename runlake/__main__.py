from runlake.cli import main

main()

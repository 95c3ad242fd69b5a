from rayjam.cli import main

main()

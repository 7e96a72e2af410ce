from isoline.cli import main

if __name__ == "__main__":  # batch workers import this module too
    main()
